"""A real Kubernetes control plane on loopback, with network namespaces for nodes."""
