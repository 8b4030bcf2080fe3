"""The mark for text that only running a script would reveal."""

UNKNOWN = "\0"
"""Stands, inside a word, for whatever cannot be known without running something."""
