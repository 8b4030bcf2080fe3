"""The ways in which Backburn refuses. Each message is written for whoever made the request."""

from typing import Literal

Code = Literal[
    "bad_request",
    "unauthenticated",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "too_slow",
    "conflict",
    "id_reused",
    "not_waiting",
    "superseded",
    "too_large",
    "invalid",
    "throttled",
    "headers_too_large",
    "internal",
    "unavailable",
    "too_new",
]
"""What a client may act on. A message's wording can change, but a code keeps its meaning."""


class Refusal(Exception):
    """An expected failure. The API gives its `status` and `code`; a command prints it and exits 1."""

    status = 400
    code: Code = "bad_request"


class Unauthenticated(Refusal):
    status, code = 401, "unauthenticated"


class Forbidden(Refusal):
    status, code = 403, "forbidden"


class NotFound(Refusal):
    status, code = 404, "not_found"


class Conflict(Refusal):
    status = 409
    code: Code = "conflict"


class IdReused(Conflict):
    """A request's id was sent before, with another payload."""

    code = "id_reused"


class NotWaiting(Conflict):
    """An answer came for an approval that was already answered, expired or withdrawn."""

    code = "not_waiting"


class TooLarge(Refusal):
    status, code = 413, "too_large"


class Invalid(Refusal):
    status, code = 422, "invalid"


class Throttled(Refusal):
    status, code = 429, "throttled"


class Unavailable(Refusal):
    status = 503
    code: Code = "unavailable"


class TooNew(Unavailable):
    """A later release wrote it. Skipping it could turn a denial into an allow, so reading stops."""

    code = "too_new"
