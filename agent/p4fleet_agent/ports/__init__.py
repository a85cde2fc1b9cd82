"""The patch panel, which joins switches to the node's kernel ports."""
