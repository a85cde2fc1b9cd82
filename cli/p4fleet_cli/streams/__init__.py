"""The commands that talk to a running switch: connect, read and capture."""
