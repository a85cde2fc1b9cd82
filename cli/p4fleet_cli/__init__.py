"""The `p4fleet` command."""
