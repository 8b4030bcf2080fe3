"""History that can be verified with no server."""
