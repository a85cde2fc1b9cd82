# A Prometheus without the operator can load this as a rule file. It expects the jobs p4fleet-controller and
# p4fleet-agent, and a label for the node.
groups:
- name: p4fleet
  rules:
  - alert: P4fleetHasNoLeader
    expr: absent(p4fleet_leader == 1)
    for: 2m
    labels: {severity: critical}
    annotations:
      summary: No p4fleet controller leads, so nothing is placed or moved.
      description: See `kubectl -n p4fleet-system logs deployment/p4fleet-controller`.
  - alert: P4fleetAgentIsDown
    expr: up{job="p4fleet-agent"} == 0
    for: 2m
    labels: {severity: warning}
    annotations:
      summary: The agent of {{ $labels.node }} does not answer, so a switch that ends there is not launched again.
      description: See `p4fleet doctor --node {{ $labels.node }}`.
  - alert: P4fleetWorkloadsFitNowhere
    expr: max(p4fleet_waiting_workloads) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pods or programs have fitted on no node for 15 minutes.
      description: See `p4fleet explain` for one that is Pending.
  - alert: P4fleetFramesAreLost
    # The two reasons left out are a program's own drops.
    expr: sum by (namespace, program, reason) (rate(p4fleet_drops_total{reason!~"program|pipeline"}[2m])) > 0
    for: 5m
    labels: {severity: warning}
    annotations:
      summary: The P4Program {{ $labels.namespace }}/{{ $labels.program }} keeps losing frames ({{ $labels.reason }}).
      description: docs/ports.md explains each reason.
