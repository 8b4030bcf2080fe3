"""Pure readers of content: shell scripts, addresses, paths, results and credentials."""
