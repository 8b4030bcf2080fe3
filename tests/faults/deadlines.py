"""Whether every attempt at a request got an answer, a 503 or a closed connection in time."""

# Two deadlines of under 8 s can follow each other where faults overlap.
_MOST_SECONDS = 16


def waits(exchanges, freezes):
    """Seconds and path for each attempt, less the hold that it asked for and its server's freezes."""
    return [
        (
            ended - began - exchange.body.get("wait", 0) - _frozen_for(freezes, port, began, ended),
            exchange.path,
        )
        for exchange in exchanges
        for port, began, ended in exchange.attempts
    ]


def every_attempt_ended_in_time(waited):
    for seconds, path in waited:
        if seconds > _MOST_SECONDS:
            yield f"{path} gave no answer for {seconds:.1f} s"


def _frozen_for(freezes, port, began, ended):
    return sum(
        max(0, min(ended, thawed) - max(began, froze))
        for where, froze, thawed in freezes
        if where == port
    )
