"""Each filter yields the nodes that a workload cannot go to, with the reason."""
