"""Packet tests in p4c's STF format, run against a real deploy on the local cluster."""
