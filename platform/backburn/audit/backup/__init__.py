"""Backing up a deployment, and restoring it."""
