# For `promtool test rules`.
rule_files: [../../deploy/chart/alerts.yaml]
tests:
- name: a sound fleet, with a change of leader, a short wait and a program that drops frames
  interval: 1m
  input_series:
  - {series: 'p4fleet_leader{pod="a"}', values: 1+0x9 0+0x20}
  - {series: 'p4fleet_leader{pod="b"}', values: 0+0x10 1+0x19}
  - {series: 'up{job="p4fleet-agent",node="n1"}', values: 1+0x9 0 1+0x19}
  - {series: p4fleet_waiting_workloads, values: 1+0x9 0+0x20}
  - {series: 'p4fleet_drops_total{namespace="lab",program="wall",reason="program"}', values: 0+100x30}
  - {series: 'p4fleet_drops_total{namespace="lab",program="wall",reason="ringFull"}', values: 0+0x9 5+0x20}
  promql_expr_test:
  - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 30m, exp_samples: []}
- name: every fault at once
  interval: 1m
  input_series:
  - {series: 'p4fleet_leader{pod="a"}', values: 0+0x20}
  - {series: 'up{job="p4fleet-agent",node="n1"}', values: 0+0x20}
  - {series: p4fleet_waiting_workloads, values: 2+0x20}
  - {series: 'p4fleet_drops_total{namespace="lab",program="wall",reason="ringFull"}', values: 0+100x20}
  promql_expr_test:
  - expr: count by (alertname, node, program, reason) (ALERTS{alertstate="firing"})
    eval_time: 20m
    exp_samples:
    - {labels: '{alertname="P4fleetHasNoLeader"}', value: 1}
    - {labels: '{alertname="P4fleetAgentIsDown",node="n1"}', value: 1}
    - {labels: '{alertname="P4fleetWorkloadsFitNowhere"}', value: 1}
    - {labels: '{alertname="P4fleetFramesAreLost",program="wall",reason="ringFull"}', value: 1}
