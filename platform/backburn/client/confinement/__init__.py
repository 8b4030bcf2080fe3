"""`backburn run`: a command in a sandbox whose only way out is a proxy that asks the server."""
