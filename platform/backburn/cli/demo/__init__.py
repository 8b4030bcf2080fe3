"""`backburn demo`: the slow-burn attack, played against a real server."""
