"""How the `shell` policy judges pushes, and what `gh` posts."""
