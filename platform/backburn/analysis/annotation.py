"""Working out a request's annotation. Policies read it as `request.annotation`."""

from functools import partial

from backburn.analysis.calls import effects_of, folders_of, is_contained, repositories_read_by
from backburn.analysis.effects import CallEffects
from backburn.analysis.network import annotate_network
from backburn.analysis.outgoing import outgoing
from backburn.analysis.repositories import checkouts_of, holds_workspace, repository_at
from backburn.core.annotation import Annotation
from backburn.core.network import parse_rewritten
from backburn.core.policy import Request


def annotate(request: Request) -> Annotation:
    facts = request.facts
    if request.kind != "call":
        return Annotation(*_labels(request, reads_secrets=False))
    if request.is_network and (call := parse_rewritten(request.tool, request.payload)):
        return annotate_network(call)
    effects = effects_of(request)
    if is_contained(request) and not any(words[0] == "gh" for words in effects.commands):
        # A bare `git push` does not say where it goes, but the push itself will.
        effects.repositories = list(filter(None, effects.repositories))
        effects.branches = list(filter(None, effects.branches))
    reads_secrets = bool(facts.shell or facts.paths) and "read_secrets" in effects.found
    return Annotation(
        *_labels(request, reads_secrets=reads_secrets),
        effects=frozenset(effects.found),
        paths=tuple(effects.paths),
        commands=tuple(map(tuple, effects.commands)),
        repositories=tuple(effects.repositories),
        branches=tuple(effects.branches),
        repositories_read=tuple(_other_repositories_read(request, effects)),
        run_later=tuple(effects.run_later),
        outside=tuple(effects.outside.items()),
        git=effects.git,
        clients=() if effects.has_other_doubts else tuple(dict.fromkeys(effects.clients)),
        is_partial=effects.is_partial,
        unread=effects.unread,
        _find_outgoing=partial(outgoing, facts, request.payload, effects),
    )


def _other_repositories_read(request: Request, effects: CallEffects) -> list[str]:
    """Reading the workspace's own repository is the same whether or not a command names it."""
    read = repositories_read_by(request, effects)
    if not (read and request.checkouts):
        return read
    workspace = folders_of(request)[0]
    own = {
        repository_at(checkout.remotes["origin"].url)
        for checkout in checkouts_of(request).values()
        if checkout.remotes
        and "origin" in checkout.remotes
        and holds_workspace(checkout, workspace)
    }
    return [name for name in read if not (name and name in own)]


def _labels(request: Request, *, reads_secrets: bool) -> tuple[frozenset[str], frozenset[str]]:
    """All of its labels, and those that are its own."""
    own = set()
    is_trusted = (
        request.facts.trusted and not request.confined
    )  # anything inside can forge a result
    if not (is_trusted or request.from_user or request.kind == "usage"):
        own.add("untrusted")
    if request.facts.confidential or reads_secrets:
        own.add("confidential")
    # Whatever its label, another session's model wrote it, so it is untrusted too.
    inherited = {name for label in request.inherited for name in (label.name, "untrusted")}
    return frozenset(own | inherited), frozenset(own)
