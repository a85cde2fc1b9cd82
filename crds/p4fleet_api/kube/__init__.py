"""Thin access to the Kubernetes API: raw JSON in and out, parsed by whoever asks."""
