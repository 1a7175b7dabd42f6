"""A throw-away Kubernetes API server, and the questions put to it."""
