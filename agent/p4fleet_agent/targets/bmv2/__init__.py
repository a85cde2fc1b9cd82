"""BMv2: p4c compiles a v1model program to JSON, and the node's own simple_switch interprets that."""
