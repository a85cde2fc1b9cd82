# The controller in a pod. A second container runs `p4fleet connect` with the pod's account, which may
# control this one program and nothing else. Build the image with the Dockerfile beside this file.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: learning-controller
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: learning-controller
rules:
- apiGroups: [p4fleet.io]
  resources: [p4programs]
  resourceNames: [learning]
  verbs: [get]
- apiGroups: [p4fleet.io]
  resources: [p4programs/runtime]
  resourceNames: [learning]
  verbs: [update]
- apiGroups: [p4fleet.io]
  resources: [p4requests]
  verbs: [create, get, watch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: learning-controller
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: learning-controller}
subjects:
- {kind: ServiceAccount, name: learning-controller}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: learning-controller
spec:
  selector:
    matchLabels: {app: learning-controller}
  template:
    metadata:
      labels: {app: learning-controller}
    spec:
      serviceAccountName: learning-controller
      containers:
      - name: connect # With --direct, a restart of the API server cuts no session.
        image: localhost/p4fleet-learning:0.1.0
        command: [p4fleet, connect, learning, --listen, "127.0.0.1:50051", --direct]
      - name: controller
        image: localhost/p4fleet-learning:0.1.0
        command: [python, /controller.py, --address, "127.0.0.1:50051", --ports, "0", "1", "2"]
