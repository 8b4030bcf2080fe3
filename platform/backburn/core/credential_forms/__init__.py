"""What credentials look like, and where in a text they are."""

from backburn.core.credential_forms.search import credentials_in, may_hold_credentials
from backburn.core.credential_forms.spans import MARKER, Span
from backburn.core.credential_forms.tokens import keys_in

__all__ = ["MARKER", "Span", "credentials_in", "keys_in", "may_hold_credentials"]
