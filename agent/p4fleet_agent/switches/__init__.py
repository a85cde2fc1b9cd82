"""A running switch: its launch, record, channel and logs."""
