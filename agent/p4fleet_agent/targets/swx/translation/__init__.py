"""From p4c-dpdk's tree of a program to the C that forwards, and the .spec that holds its tables and arrays.

This stands in for p4c-dpdk's optimising passes and its choice of instructions, which compute something else than many
ordinary programs say. Whatever it does not know in the tree is a finding. native/runtime.h has what the C calls.
"""
