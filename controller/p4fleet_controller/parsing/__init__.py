"""Turns the API server's JSON into the engine's frozen values."""
