# Goes to the node with the least measured use of CPU and memory, whatever pods have requested.
apiVersion: v1
kind: Pod
metadata:
  name: least-loaded
  annotations:
    p4fleet.io/load-mode: usage
    p4fleet.io/load-resource: both
spec:
  containers:
  - name: main
    image: registry.k8s.io/pause:3.10
