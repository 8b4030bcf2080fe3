"""Bringing in Omnigent's policies and coding clients' transcripts."""
