# p4fleet does not allocate resource claims, so it hands this StatefulSet to the default scheduler.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: trainer
spec:
  selector:
    matchLabels: {app: trainer}
  template:
    metadata:
      labels: {app: trainer}
      annotations:
        p4fleet.io/fallback-scheduler: default-scheduler
    spec:
      schedulerName: p4fleet
      resourceClaims:
      - {name: gpu, resourceClaimName: gpu}
      containers:
      - name: main
        image: registry.k8s.io/pause:3.10
