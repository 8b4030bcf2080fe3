"""A confined program's request or connection, in a few words."""

from dataclasses import dataclass

from backburn.core.network import parse_rewritten
from backburn.core.records import Entry, released

_LONGEST = 300


@dataclass(frozen=True)
class Described:
    verb: str
    """Such as GET, Connect or Push."""
    place: str
    site: str
    wish: str
    """To follow "wants to", and lead up to the site."""
    service: str | None


def described(entry: Entry) -> Described | None:
    """None for any other event, and for one whose content was not read."""
    if not (getattr(entry.record.event, "site", None) and entry.content):
        return None
    arguments = released(entry.content)
    if not (call := parse_rewritten(entry.decision.tool, arguments)):
        return None
    if call.push:
        refs = ", ".join(ref.branch or ref.name for ref in call.push.refs)
        verb, place, wish = "Push", f"{call.repository} {refs}", "push to"
    elif call.repository:
        verb, place, wish = "Fetch", call.repository, "read from"
    elif call.scheme:
        verb, place = arguments["method"], call.site + call.target
        wish = "read from" if call.is_read else "send to"
    else:
        named = f" for {call.resolved_from}" if call.resolved_from else ""
        verb, place, wish = "Connect", call.site + named, "connect to"
    return Described(verb[:20], place[:_LONGEST], call.site, wish, call.service)
