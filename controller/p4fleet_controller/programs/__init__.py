"""Places P4Programs, and keeps their reservation pods."""
