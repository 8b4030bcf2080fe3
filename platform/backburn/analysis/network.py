"""The annotation of a confined program's request or connection."""

from functools import partial

from backburn.core.annotation import Annotation, CallEffect, Destination, Outgoing
from backburn.core.network import NetworkCall

_LABELS = frozenset({"untrusted"})


def annotate_network(call: NetworkCall) -> Annotation:
    push = call.push
    return Annotation(
        _LABELS,
        _LABELS,
        effects=frozenset(_effects(call) | ({"read_secrets"} if call.withheld else set())),
        repositories=(push.repository.removeprefix("github.com/"),) if push else (),
        branches=tuple(ref.branch for ref in push.refs if ref.branch) if push else (),
        network=call,
        _find_outgoing=partial(_outgoing, call),
    )


def _effects(call: NetworkCall) -> set[CallEffect]:
    """As for a command, using a configured service does not count as reaching the network."""
    if call.push:
        effects: set[CallEffect] = {"push", "network"}
        changes = {ref.change for ref in call.push.refs}
        if "force" in changes:
            effects.add("force_push")
        if "delete" in changes:
            effects.add("destroy")
        return effects
    if call.publishes:
        return {"network", "upload", "publish"}
    if call.service:
        return set()
    return {"network"} if call.is_read else {"network", "upload"}


def authority_key(call: NetworkCall) -> str:
    """The host and port as they are in the key of a link that a person wrote."""
    return call.authority.removeprefix("www.")


def _outgoing(call: NetworkCall) -> Outgoing:
    path, mark, query = call.target.partition("?")
    key = f"url:{authority_key(call)}{path.rstrip('/')}{mark}{query}"
    place = Destination(key, call.site + call.target, call.host, "url" if call.scheme else "host")
    return Outgoing((place,), has_content=not call.is_read, leaves=True, is_addressed=True)
