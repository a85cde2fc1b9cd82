apiVersion: v1
kind: Namespace
metadata:
  name: p4fleet-system
  labels:
    pod-security.kubernetes.io/enforce: privileged # For the agent.
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: p4fleet-system
description: The controller and agents of p4fleet.
value: 1000000000
