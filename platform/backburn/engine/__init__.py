"""Deciding, approvals, policy versions and accounts: the core, joined to the log."""
