"""The folded state of streams, cached in memory and in snapshots."""
