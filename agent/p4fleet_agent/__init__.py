"""Compiles, launches and supervises the programs that are placed on one node."""
