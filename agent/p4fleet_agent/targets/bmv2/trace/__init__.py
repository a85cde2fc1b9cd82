"""Turns simple_switch's log, as native/tracing.py answers it, into what happened to each frame. It is pure."""
