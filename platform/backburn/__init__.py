"""Backburn: event-sourced audit and enforcement for AI agents."""
