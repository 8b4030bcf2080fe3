"""People, tokens and signing in."""
