"""The event store: append, read, sequence, subscribe and snapshots."""
