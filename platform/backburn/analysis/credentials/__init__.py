"""What credentials look like, and where in a text they are."""

from backburn.analysis.credentials.search import credentials_in, may_hold_credentials
from backburn.analysis.credentials.spans import MARKER, Span
from backburn.analysis.credentials.tokens import keys_in

__all__ = ["MARKER", "Span", "credentials_in", "keys_in", "may_hold_credentials"]
