# With these defaults, the chart installs what `kubectl apply -k deploy/` does.

controller:
  image:
    repository: localhost/p4fleet-controller
    tag: "" # Default: the chart's appVersion.
    pullPolicy: IfNotPresent
  replicas: 2
  # Each of these three, if it is set, replaces what deploy/controller.yaml has.
  nodeSelector: null
  tolerations: null
  resources: null
  # The flags of docs/settings.md without their dashes, as in {log-level: debug, node-grace-seconds: 30}.
  settings: {}
  # Grants the rights of deploy/hand-off, which the setting fallback-scheduler needs.
  handOff: false

agent:
  image:
    repository: localhost/p4fleet-agent
    tag: ""
    pullPolicy: IfNotPresent
  # Each of these three, if it is set, replaces what deploy/agent.yaml has.
  nodeSelector: null # There: {p4fleet.io/switch: "true"}
  tolerations: null # There: every taint.
  resources: null
  # The interfaces and PCI addresses that programs may take on each node, unless its P4Node names others.
  ports: []
  # Images with compilers and switches, as in [docker.io/p4lang/p4c], unless a P4Node names others.
  toolchains: []
  # More variables, as in {HTTPS_PROXY: "http://proxy:3128", NO_PROXY: 10.0.0.0/8}.
  env: {}
  # As in {cpus: [2, 3], cache-size: 4Gi}.
  settings: {}

streams:
  # Who may reach the agents' streams through the API server's proxy, as a RoleBinding's subjects. Each stream needs its
  # own rights besides. If set, it replaces what deploy/stream-proxy.yaml has: the group system:authenticated.
  subjects: null

# The names of Secrets in p4fleet-system, for p4fleet's own images and for toolchains.
imagePullSecrets: []

# Both objects need the Prometheus Operator.
prometheus:
  podMonitor: false
  rules: false # Those of alerts.yaml.
  labels: {} # What your Prometheus selects them by, as in {release: kube-prometheus-stack}.
