"""`p4fleet run --topology`: a network of programs, pods and links from the P4 tutorials' topology.json."""
