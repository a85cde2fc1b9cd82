# p4fleet does not bind volumes, so it hands this StatefulSet to the default scheduler.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  selector:
    matchLabels: {app: store}
  template:
    metadata:
      labels: {app: store}
      annotations:
        p4fleet.io/fallback-scheduler: default-scheduler
    spec:
      schedulerName: p4fleet
      containers:
      - name: main
        image: registry.k8s.io/pause:3.10
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes: [ReadWriteOnce]
      resources:
        requests: {storage: 1Gi}
