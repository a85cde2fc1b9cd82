"""Tells the agents where the ends of each P4Link are."""
