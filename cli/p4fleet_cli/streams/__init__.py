"""The commands that talk to a running switch: connect, read, write, reset, capture and trace."""
