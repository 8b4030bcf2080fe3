"""Command hooks for coding clients. They start a process for each event, so they import almost nothing."""
