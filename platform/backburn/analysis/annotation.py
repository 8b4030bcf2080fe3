"""Working out a request's annotation. Policies read it as `request.annotation`."""

from functools import partial

from backburn.analysis.calls import effects_of, repositories_read_by
from backburn.analysis.outgoing import outgoing
from backburn.core.annotation import Annotation
from backburn.core.policy import Request


def annotate(request: Request) -> Annotation:
    facts = request.facts
    if request.kind != "call":
        return Annotation(*_labels(request, reads_secrets=False))
    effects = effects_of(request)
    reads_secrets = bool(facts.shell or facts.paths) and "read_secrets" in effects.found
    return Annotation(
        *_labels(request, reads_secrets=reads_secrets),
        effects=frozenset(effects.found),
        paths=tuple(effects.paths),
        commands=tuple(map(tuple, effects.commands)),
        repositories=tuple(effects.repositories),
        branches=tuple(effects.branches),
        repositories_read=tuple(repositories_read_by(request, effects)),
        run_later=tuple(effects.run_later),
        is_partial=effects.is_partial,
        _find_outgoing=partial(outgoing, facts, request.payload, effects),
    )


def _labels(request: Request, *, reads_secrets: bool) -> tuple[frozenset[str], frozenset[str]]:
    """All of its labels, and those that are its own."""
    own = set()
    if not (request.facts.trusted or request.from_user or request.kind == "usage"):
        own.add("untrusted")
    if request.facts.confidential or reads_secrets:
        own.add("confidential")
    # Whatever its label, another session's model wrote it, so it is untrusted too.
    inherited = {name for label in request.inherited for name in (label.name, "untrusted")}
    return frozenset(own | inherited), frozenset(own)
