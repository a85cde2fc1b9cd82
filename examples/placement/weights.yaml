# Lets load count for more than soft taints do.
apiVersion: v1
kind: Pod
metadata:
  name: weighted
  annotations:
    p4fleet.io/weights: load=5,taints=1
spec:
  containers:
  - name: main
    image: registry.k8s.io/pause:3.10
