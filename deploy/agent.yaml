apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: p4fleet-agent
  namespace: p4fleet-system
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: p4fleet-agent}
  template:
    metadata:
      labels: {app.kubernetes.io/name: p4fleet-agent}
    spec:
      serviceAccountName: p4fleet-agent
      priorityClassName: p4fleet-system
      nodeSelector: {p4fleet.io/switch: "true"}
      tolerations:
      - operator: Exists # The label is the admin's consent.
      hostNetwork: true # The ports are the node's.
      hostPID: true # Switches outlive this pod.
      dnsPolicy: Default
      containers:
      - name: agent
        image: p4fleet-agent
        imagePullPolicy: IfNotPresent
        env:
        - {name: P4FLEET_IN_POD, value: "true"}
        - name: P4FLEET_NODE_NAME
          valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
        - name: P4FLEET_POD_NAME
          valueFrom: {fieldRef: {fieldPath: metadata.name}}
        - name: P4FLEET_NODE_ADDRESSES
          valueFrom: {fieldRef: {fieldPath: status.hostIPs}}
        - name: P4FLEET_HTTP_HOST
          valueFrom: {fieldRef: {fieldPath: status.hostIP}}
        ports:
        - {name: http, containerPort: 8412}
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
          requests: {cpu: 100m, memory: 160Mi} # No limits: compilers run in this container's cgroup.
        securityContext:
          privileged: true
        volumeMounts:
        - {name: state, mountPath: /var/lib/p4fleet} # The same path as on the node.
        # The container's own /dev has only the devices that were there when it started.
        - {name: vfio, mountPath: /dev/vfio}
        - {name: infiniband, mountPath: /dev/infiniband}
      volumes:
      - name: vfio
        hostPath: {path: /dev/vfio, type: DirectoryOrCreate}
      - name: infiniband
        hostPath: {path: /dev/infiniband, type: DirectoryOrCreate}
      - name: state
        hostPath: {path: /var/lib/p4fleet, type: DirectoryOrCreate}
---
apiVersion: v1
kind: Service
metadata:
  name: p4fleet-agent
  namespace: p4fleet-system
spec:
  clusterIP: None
  selector: {app.kubernetes.io/name: p4fleet-agent}
  ports:
  - {name: http, port: 8412}
