"""Fetches and unpacks the images of toolchains, with skopeo and umoci."""
