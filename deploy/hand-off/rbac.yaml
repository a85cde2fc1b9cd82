# Opt-in: lets the controller hand pods to another scheduler, by editing their owner's template.
# That restarts every replica.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: p4fleet-hand-off
rules:
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get]
- apiGroups: [apps]
  resources: [deployments, statefulsets]
  verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: p4fleet-hand-off
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: p4fleet-hand-off}
subjects:
- {kind: ServiceAccount, name: p4fleet-controller, namespace: p4fleet-system}
