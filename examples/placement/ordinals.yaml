# Keeps web-N off the nodes of web-(N-1) and web-(N+1).
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
spec:
  replicas: 9
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
      annotations:
        p4fleet.io/siblings: "" # Empty: the pods of the same owner.
    spec:
      containers:
      - name: main
        image: registry.k8s.io/pause:3.10
