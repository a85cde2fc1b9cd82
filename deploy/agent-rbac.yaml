# agent-policy.yaml narrows each write here to the agent's own node.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: p4fleet-agent
  namespace: p4fleet-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: p4fleet-agent
rules:
- apiGroups: [p4fleet.io]
  resources: [p4programs, p4links, p4requests]
  verbs: [list, watch]
- apiGroups: [p4fleet.io]
  resources: [p4nodes]
  verbs: [get, list, watch, create]
- apiGroups: [p4fleet.io]
  resources: [p4programs/status, p4links/status, p4requests/status, p4nodes/status]
  verbs: [update]
- apiGroups: [p4fleet.io]
  resources: [p4programs/status]
  verbs: [patch] # Its part of a move.
- apiGroups: [p4fleet.io]
  resources: [p4states]
  verbs: [create, update, delete] # No policy can narrow a get, so an agent reads one by a dry run of its deletion.
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
  resourceNames: [p4fleet-agent, p4fleet-streams] # It grants no stream without them.
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  verbs: [list, watch]
- apiGroups: [""]
  resources: [events]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: p4fleet-agent
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: p4fleet-agent}
subjects:
- {kind: ServiceAccount, name: p4fleet-agent, namespace: p4fleet-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: p4fleet-agent
  namespace: p4fleet-system
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create, patch]
- apiGroups: [""]
  resources: [secrets] # The keys of SSH hosts.
  verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: p4fleet-agent
  namespace: p4fleet-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: p4fleet-agent}
subjects:
- {kind: ServiceAccount, name: p4fleet-agent, namespace: p4fleet-system}
