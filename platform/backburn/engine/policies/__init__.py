"""Finding, running, changing and trying out policies."""
