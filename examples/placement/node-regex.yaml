# Runs only on a node whose name matches.
apiVersion: v1
kind: Pod
metadata:
  name: by-name
  annotations:
    p4fleet.io/node-regex: ^node-[2-9]$
spec:
  containers:
  - name: main
    image: registry.k8s.io/pause:3.10
