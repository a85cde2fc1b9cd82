apiVersion: apps/v1
kind: Deployment
metadata:
  name: p4fleet-controller
  namespace: p4fleet-system
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: p4fleet-controller}
  template:
    metadata:
      labels: {app.kubernetes.io/name: p4fleet-controller}
    spec:
      serviceAccountName: p4fleet-controller
      priorityClassName: p4fleet-system
      tolerations:
      - {key: node-role.kubernetes.io/control-plane, effect: NoSchedule}
      topologySpreadConstraints:
      - topologyKey: kubernetes.io/hostname
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {app.kubernetes.io/name: p4fleet-controller}
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: controller
        image: p4fleet-controller
        imagePullPolicy: IfNotPresent
        env:
        - {name: P4FLEET_HTTP_HOST, value: 0.0.0.0}
        ports:
        - {name: http, containerPort: 8410}
        - {name: webhook, containerPort: 8411}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          timeoutSeconds: 10
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests: {cpu: 100m, memory: 160Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
---
apiVersion: v1
kind: Service
metadata:
  name: p4fleet-controller
  namespace: p4fleet-system
spec:
  selector: {app.kubernetes.io/name: p4fleet-controller}
  ports:
  - {name: http, port: 8410}
  - {name: webhook, port: 443, targetPort: webhook}
