"""Networks of programs, pods and links, from the P4 tutorials' topology.json or p4-utils' p4app.json."""
