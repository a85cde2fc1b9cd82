"""From a source, through a sandboxed compile, to an artifact in the cache."""
