# Runs on the node of the P4Program "stamp", and waits until that has one.
apiVersion: v1
kind: Pod
metadata:
  name: collector
  annotations:
    p4fleet.io/with-program: stamp
spec:
  containers:
  - name: main
    image: registry.k8s.io/pause:3.10
