"""Checks table entries against a compiled program, whatever its switch."""
