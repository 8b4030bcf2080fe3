"""Known destinations: places that a person approved, and asked not to be asked about again.

Each place has a small stream for each session tree, each user and everyone. So a decision reads only
the places that it is about, however many are known, and sessions share no lock.
"""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import get_args

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import jsons
from backburn.core.access import Permission, Principal
from backburn.core.approvals import Approval, suffices_alone
from backburn.core.control import Control
from backburn.core.errors import Invalid
from backburn.core.events import (
    ApprovalRule,
    DestinationForgotten,
    DestinationRemembered,
    DestinationRenewed,
    Scope,
    SessionErased,
)
from backburn.core.places import Place
from backburn.core.records import Draft, Entry, Head, split_event_id, stream_id
from backburn.core.spelling import folded_name

SCOPES: tuple[Scope, ...] = get_args(Scope)
UNUSED_LIMIT = timedelta(days=90)
_RENEWALS_APART = timedelta(hours=1)
"""Sessions that use one place would conflict if each use were written to its stream."""


class DestinationState(Struct, frozen=True):
    """The state of one such stream. Its last event, after any that this follows, is enough to give it."""

    head: Head
    remembered: DestinationRemembered | None = None
    """None before it is remembered, and once it is forgotten or erased."""
    version: int = 0
    """The version of that event."""
    renewed_at: datetime | None = None
    has_content: bool = False

    def after(self, entry: Entry) -> "DestinationState":
        record, head = entry.record, Head.after(entry)
        match record.event:
            case DestinationRemembered() as event:
                return DestinationState(head, event, record.version, record.at, has_content=True)
            case DestinationRenewed():
                return replace(self, head=head, renewed_at=record.at)
            case DestinationForgotten():
                return DestinationState(head, has_content=True)
            case SessionErased():
                return DestinationState(head)
        return replace(self, head=head)  # anyone may give any stream's id as a destination's

    def is_known(self, control: Control, now: datetime, *, upto: int | None = None) -> bool:
        """With `upto`, as things stood at that version of the control stream."""
        event = self.remembered
        if not (event and self.renewed_at) or now - self.renewed_at >= UNUSED_LIMIT:
            return False
        return giver_counts(control, event.by, event.scope, event.control, upto=upto)

    def answers(self, rule: ApprovalRule | None, user: str | None) -> bool:
        """Whether its giver alone could have approved an ask under this rule."""
        return self.remembered is not None and suffices_alone(rule, self.remembered.by, user)

    def renewal(self, now: datetime) -> list[Draft]:
        """What a use adds to its stream."""
        if self.renewed_at and now - self.renewed_at >= _RENEWALS_APART:
            return [(DestinationRenewed(self.version), None)]
        return []


def digest_of(place: Place, digest: Callable[[bytes], str]) -> str:
    """Keyed, so that an envelope does not give away a place that has been erased."""
    return digest(jsons.dumps(["place", place.kind, place.name]))[:32]


def destination_stream(place: str, scope: Scope, root: str, agent: str, user: str | None) -> str:
    """For a place's digest, as a request in the session tree `root` would find it."""
    if scope == "everyone":
        return stream_id("destination", place, "everyone")
    if scope == "session":
        return stream_id("destination", place, "session", root)
    if name := folded_name(user or ""):
        return stream_id("destination", place, "user", name)
    return stream_id("destination", place, "no user", agent)


def streams_offered(ask: Entry, scope: Scope) -> list[str]:
    """The stream of each place on a card."""
    event, root = ask.decision, ask.record.stream
    return [destination_stream(each, scope, root, event.agent, event.user) for each in event.places]


def audiences_of(ask: Entry) -> dict[Scope, str]:
    """For each scope, one id for all the requests that find the same destinations there as this one."""
    event, root = ask.decision, ask.record.stream
    return {each: destination_stream("", each, root, event.agent, event.user) for each in SCOPES}


def audience_of(event: DestinationRemembered) -> str:
    """The one of those for which it is known."""
    root, _ = split_event_id(event.approval)
    return destination_stream("", event.scope, root, event.agent, event.user)


def permission_for(scope: Scope) -> Permission:
    return "administer" if scope == "everyone" else "approve"


def giver_counts(
    control: Control, by: str, scope: Scope, given: int, *, upto: int | None = None
) -> bool:
    """Whether a name has kept the role that it needed, since the version `given` of the control stream."""
    return not control.has_lost(by, permission_for(scope), after=given, upto=upto)


def scopes_for(person: Principal, approval: Approval) -> list[Scope]:
    """For whom this person may remember a card's places. One answer cannot stand in for two."""
    if not all(suffices_alone(rule, person.name, None) for rule in approval.rules):
        return []
    return [scope for scope in SCOPES if person.may(permission_for(scope))]


def remembering(
    ask: Entry, approval: Approval, person: Principal, scope: Scope, comment: str, control: Control
) -> dict[str, Draft]:
    """The event for each place on a card, by its stream."""
    event = ask.decision
    if not event.places:
        return {}
    if scope not in scopes_for(person, approval):
        raise Invalid("Only a request that you can approve alone can be remembered.")
    if ask.content is None:
        raise Invalid("The request's content is no longer in the log.")
    drafts: dict[str, Draft] = {}
    for stream, digest, place in zip(
        streams_offered(ask, scope), event.places, ask.content["places"], strict=True
    ):
        remembered = DestinationRemembered(
            place["kind"],
            digest,
            scope,
            event.agent,
            event.user,
            ask.record.id,
            person.name,
            control.head.version,
        )
        drafts[stream] = remembered, {"name": place["name"], "comment": comment}
    return drafts
