{{- if .Values.prometheus.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: p4fleet
  namespace: p4fleet-system
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchExpressions:
    - {key: app.kubernetes.io/name, operator: In, values: [p4fleet-controller, p4fleet-agent]}
  podMetricsEndpoints:
  - port: http
    honorLabels: true # A frame counter's namespace is its program's.
    relabelings:
    - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if .Values.prometheus.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: p4fleet
  namespace: p4fleet-system
  labels: {{ toJson .Values.prometheus.labels }}
spec:
  {{- .Files.Get "alerts.yaml" | nindent 2 }}
{{- end }}
