"""Makes the node's share of each P4Link out of kernel interfaces."""
