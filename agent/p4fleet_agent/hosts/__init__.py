"""A host runs commands and moves files. It knows nothing of targets or Kubernetes."""
