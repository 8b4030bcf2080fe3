"""A request as it arrives, as the policies judge it, and as they later fold it."""

from datetime import datetime

from msgspec import Struct

from backburn.core.carrying import ERASED_WORKSPACE
from backburn.core.events import Decided, SessionOpened
from backburn.core.jsons import Json
from backburn.core.ledger import SessionState, request_key
from backburn.core.policy import Context, Kind, Request, Step
from backburn.core.records import Entry, Record, event_id, released


class Submission(Struct, frozen=True, kw_only=True):
    """A request as it arrives, with its credentials masked."""

    kind: Kind
    agent: str
    session: str
    session_name: str
    request_id: str
    key: str
    """What the ledger knows it by."""
    identity: str
    payload: Json
    tool: str = ""
    by_person: bool = False
    is_error: bool = False
    workspace: str = ""
    cwd: str = ""
    protected: tuple[str, ...] = ()
    imported_at: datetime | None = None
    is_large: bool = False


def request_for(
    submission: Submission,
    ledger: SessionState,
    opened: list[SessionOpened],
    earlier: Record | None,
    at: datetime,
    context: Context,
) -> Request:
    """What the policies judge. `opened` will be appended just before the decision."""
    member = opened[-1] if opened else ledger.members[submission.session]
    step, ungoverned = 0, False
    items: tuple[str, ...] = ()
    if earlier:
        assert isinstance(earlier.event, Decided)
        step, ungoverned, items = (
            earlier.event.step,
            earlier.event.ungoverned,
            earlier.event.store_items,
        )
    elif submission.kind == "call":
        step = ledger.steps + 1
    elif submission.kind == "result":
        call = ledger.running.get(request_key(submission.session, "call", submission.request_id))
        if call and call.tool == submission.tool:
            step, items = call.step, call.store_items
        else:
            step, ungoverned = ledger.steps + 1, True
    return context.request(
        id=event_id(ledger.head.stream, ledger.head.version + len(opened) + 1),
        kind=submission.kind,
        payload=submission.payload,
        at=at,
        agent=submission.agent,
        session=submission.session,
        user=member.user,
        tool=submission.tool,
        step=step,
        from_user=submission.by_person and member.parent is None,
        is_error=submission.is_error,
        ungoverned=ungoverned,
        workspace=_workspace(submission, ledger),
        store_items=items,
        cwd=submission.cwd,
        protected=submission.protected,
    )


def _workspace(submission: Submission, ledger: SessionState) -> str:
    """Unless the runtime names one, it is the tree's first folder. The model can choose later ones."""
    if submission.workspace or not submission.cwd:
        return submission.workspace
    if ledger.workspace == ERASED_WORKSPACE and submission.kind == "prompt":
        return submission.cwd
    return ledger.workspace or submission.cwd


def step_of(entry: Entry, context: Context) -> Step | None:
    """What policies fold. Live decisions, rebuilds and backtests all come through here."""
    event = entry.record.event
    if not isinstance(event, Decided) or event.kind == "proposal":
        return None
    content = entry.content
    if entry.record.content_digest is None:
        return None  # it was refused unread, as a repeat of an erased request is
    if content is None:
        raise LookupError(f"the content of event {entry.record.id} is missing from the log")
    request = context.request(
        id=entry.record.id,
        kind=event.kind,
        payload=released(content),
        at=entry.record.at,
        agent=event.agent,
        session=event.session,
        user=event.user,
        tool=event.tool,
        step=event.step,
        from_user=event.from_user,
        is_error=event.is_error,
        ungoverned=event.ungoverned,
        workspace=content.get("workspace", ""),
        store_items=event.store_items,
        inherited=event.inherited,
        cwd=content.get("cwd", ""),
        protected=tuple(content.get("protected", ())),
    )
    return Step(request, event.verdict, content["payload"], event.again)
