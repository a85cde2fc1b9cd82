"""A real Kubernetes control plane on loopback, with network namespaces for nodes."""

# By these, `run` knows a local cluster: a node of this name, which gives this reason for being Ready.
FIRST_NODE, NO_KUBELET = "node-1", "NoKubelet"
