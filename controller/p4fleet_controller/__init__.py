"""Places P4Programs and pods on nodes."""
