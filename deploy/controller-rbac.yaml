apiVersion: v1
kind: ServiceAccount
metadata:
  name: p4fleet-controller
  namespace: p4fleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: p4fleet-controller
rules:
- apiGroups: [p4fleet.io]
  resources: [p4programs]
  verbs: [get, list, watch, patch, create, update, delete] # The finalizer, and the members of sets.
- apiGroups: [p4fleet.io]
  resources: [p4nodes, p4programsets]
  verbs: [get, list, watch]
- apiGroups: [p4fleet.io]
  resources: [p4links]
  verbs: [get, list, watch, patch] # The labels by which agents watch them.
- apiGroups: [p4fleet.io]
  resources: [p4states]
  verbs: [list, watch, patch, delete]
- apiGroups: [p4fleet.io]
  resources: [p4requests]
  verbs: [list, watch, delete]
- apiGroups: [p4fleet.io]
  resources: [p4programs/status, p4programsets/status, p4links/status, p4requests/status]
  verbs: [update]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, create, delete] # Reservation pods, and the victims of a preemption.
- apiGroups: [""]
  resources: [pods/binding, events]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [nodes, namespaces, services]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [persistentvolumes, persistentvolumeclaims]
  verbs: [list, watch, patch] # For claims that wait for their first consumer.
- apiGroups: [storage.k8s.io]
  resources: [storageclasses, csidrivers, csinodes, csistoragecapacities, volumeattachments]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list, watch]
- apiGroups: [metrics.k8s.io]
  resources: [nodes, pods]
  verbs: [list]
- apiGroups: [admissionregistration.k8s.io]
  resources: [mutatingwebhookconfigurations]
  resourceNames: [p4fleet]
  verbs: [list, watch, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: p4fleet-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: p4fleet-controller}
subjects:
- {kind: ServiceAccount, name: p4fleet-controller, namespace: p4fleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: p4fleet-controller
  namespace: p4fleet-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [p4fleet-controller]
  verbs: [update]
- apiGroups: [""]
  resources: [secrets]
  verbs: [create]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [p4fleet-webhook]
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: p4fleet-controller
  namespace: p4fleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: p4fleet-controller}
subjects:
- {kind: ServiceAccount, name: p4fleet-controller, namespace: p4fleet-system}
