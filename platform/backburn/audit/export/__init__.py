"""History as JSON Lines, CSV or OCSF."""
