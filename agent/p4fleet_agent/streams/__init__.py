"""The agent's end of `p4fleet connect`, `read` and `capture`."""
