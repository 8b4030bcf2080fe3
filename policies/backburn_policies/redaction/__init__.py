"""The parts of the `redact` policy."""
