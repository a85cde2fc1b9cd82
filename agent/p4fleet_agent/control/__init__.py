"""P4Info, and entries in each format that people write them in."""
