"""P4Info, entities, their rules and their file formats. All of it is pure."""
