"""Checkpoints, exports, verification and erasure."""
