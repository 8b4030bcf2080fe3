"""Where a call's destinations came from."""
