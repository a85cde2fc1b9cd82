"""Experiments: how long a deploy takes, and how fast pods are placed."""
