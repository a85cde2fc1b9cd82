"""What a node has: its inventory, CPUs, usage and heartbeat."""
