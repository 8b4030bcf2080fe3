"""Limits on what a caller can ask of the server. docs/api.md states them for users."""

REQUEST_BYTES = 16 * 2**20
LARGE_BYTES = 256 * 2**10
"""Larger bodies are handled apart, so that small decisions never wait behind them."""
HEADER_BYTES = 64 * 2**10
SENDING_SECONDS = 10
"""For a request's headers, and the most that its body may fall behind the slowest rate."""
SLOWEST_BYTES_PER_SECOND = 16 * 2**10
READING_SECONDS = 60
"""How long a client may take nothing of its answer."""
NESTING = 100
ANCESTORS = 100
NAME_CHARACTERS = 256
COMMENT_CHARACTERS = 4_000
WAIT_SECONDS = 3_600
CREDENTIALS_PER_REQUEST = 100_000
PENDING_APPROVALS_PER_SESSION = 1_000
DENIALS_PER_SITE = 5
"""While this many stand, a confined session's exact requests to that site get no card."""
REQUESTS_PER_CARD = 1_000
"""Of a confined program's. Any more wait behind the card, which need not remember them."""
PLACES_PER_CARD = 500
"""A card that would have more offers none to remember."""
PLACES_PER_LOOKUP = 2_000
"""With their alternatives. An ask about more is not looked up."""
PLACES_PER_ALLOW = 20
"""How many of an allowed call's places are recorded as met."""
QUEUED_PER_SESSION = 2_000
QUEUED_PER_TOKEN = 10_000
QUEUE_SECONDS = 2
LARGE_BYTES_PER_TOKEN = 128 * 2**20
ATTACHED_POLICIES_PER_SESSION = 20
PROPOSAL_BYTES = 64 * 2**10
POLICY_FILE_BYTES = 2**20
POLICY_FILE_VALUES = 200_000
