"""The ways in which Backburn refuses. Each message is written for whoever made the request."""


class Refusal(Exception):
    """An expected failure. The API gives it `status`; a command prints it and exits 1."""

    status = 400


class Unauthenticated(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class Throttled(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503


class TooNew(Unavailable):
    """A later release wrote it. Skipping it could turn a denial into an allow, so reading stops."""
