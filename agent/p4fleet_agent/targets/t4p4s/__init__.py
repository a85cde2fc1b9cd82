"""The node's own t4p4s, with our repairs."""
