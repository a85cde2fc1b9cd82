# Whoever creates a P4Program runs native code on the node's ports, so `edit` alone does not allow
# it: bind p4fleet-deployer where you mean to.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: p4fleet-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
- apiGroups: [p4fleet.io]
  resources: [p4programs, p4programsets, p4links, p4nodes]
  verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: p4fleet-ask # `p4fleet logs` and `explain`; and streams, as far as stream-policy.yaml allows.
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
- apiGroups: [p4fleet.io]
  resources: [p4requests]
  verbs: [create, get, list, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: p4fleet-deployer
rules:
- apiGroups: [p4fleet.io]
  resources: [p4programs, p4programsets, p4programsets/scale, p4links, p4requests]
  verbs: [create, get, list, watch, update, patch, delete, deletecollection]
