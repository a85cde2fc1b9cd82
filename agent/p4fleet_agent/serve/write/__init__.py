"""Carries out the commands of `p4fleet write` on a program's `Runtime`, as a P4Runtime client's Writes are.

A command raises ValueError or Refusal, or returns what simple_switch_CLI would print.
"""
