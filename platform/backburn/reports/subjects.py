"""What a request was about, in a line, for lists that would otherwise show only its tool. It is content."""

from itertools import islice

from backburn.analysis.named_commands import script_of
from backburn.core.json_paths import values_at, values_at_each
from backburn.core.policy import Request

_LONGEST, _MOST_VALUES = 160, 3


def subject_of(request: Request) -> str:
    """A command, or else where the call goes or the file that it names, or else its first values."""
    if request.kind != "call":
        return ""
    facts, arguments = request.facts, request.payload
    named = [path for path in (*facts.destinations, *facts.paths) if path != "*"]
    values = values_at_each(arguments, named) or values_at(arguments, "*")
    text = script_of(request) or " ".join(
        str(v)[: _LONGEST + 1] for v in islice(values, _MOST_VALUES)
    )
    line = " ".join(text[:_LONGEST].split())
    # An invisible character could reorder or hide what a person reads.
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
    return shown + ("…" if text[_LONGEST:] else "")
