"""Each scorer gives every node 0 to 100, or None if it has no say about the workload."""
