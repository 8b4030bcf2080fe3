"""How Backburn's own commands find the launcher when they run inside its sandbox."""

import re

from backburn.client.confinement.plan import API_PORT, GENERATED
from backburn.client.hooks.main import RELAY_TOKEN

RELAY_URL = f"http://127.0.0.1:{API_PORT}"
MARKER = GENERATED / "confined"
_TOKEN = re.compile(rb"bb_[\w-]{43}(?![\w-])")


def is_confined() -> bool:
    """Whether this process is inside a run. Outside, only root could make the marker."""
    return MARKER.exists()


def without_tokens(settings: bytes) -> bytes:
    """A client's settings may hold a token for a gateway, which needs none inside."""
    return _TOKEN.sub(RELAY_TOKEN.encode(), settings)
