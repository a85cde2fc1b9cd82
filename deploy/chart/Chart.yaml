apiVersion: v2
name: p4fleet
description: Runs P4 network functions on Kubernetes
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.32.0-0"
