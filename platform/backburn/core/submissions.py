"""A request as it arrives, as the policies judge it, and as they later fold it.

All three come from one event and its content, so what is folded is exactly what was judged.
"""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import network
from backburn.core.catalogue import NETWORK_READ, NETWORK_SEND, UNKNOWN, Tool
from backburn.core.control import Control
from backburn.core.erasure import ERASED_WORKSPACE
from backburn.core.errors import Invalid
from backburn.core.events import Decided, SessionOpened
from backburn.core.jsons import Json
from backburn.core.policy import Context, Request, Step
from backburn.core.records import Content, Entry, released
from backburn.core.session import SessionState, request_key


class Submission(Struct, frozen=True):
    """A request as it arrives, with its credentials masked."""

    event: Decided
    """The event that will record it. So far it holds only what the request says."""
    content: Content
    key: str
    """What the session's state knows it by."""
    lineage: tuple[tuple[str, str], ...] = ()
    """The id and name of its session's parent, then of any further ancestors."""
    is_large: bool = False
    during: str | None = None
    """The id of the decision on the command that made it."""


def placed(
    submission: Submission,
    state: SessionState,
    control: Control,
    opened: list[SessionOpened],
    earlier: Entry | None,
) -> tuple[Decided, Content]:
    """Its event and content, with what the session adds: the user, the step and the workspace."""
    event, content = submission.event, submission.content
    member = opened[-1] if opened else state.members[event.session]
    step, ungoverned, call = 0, False, None
    items: tuple[str, ...] = ()
    if earlier:
        first = earlier.decision
        step, ungoverned, items = first.step, first.ungoverned, first.store_items
    elif event.kind == "call":
        step = state.steps + 1
    elif event.kind == "result":
        key = request_key(event.session, "call", event.request_id)
        running = state.running.get(key)
        if running and running.tool == event.tool:
            step, items, call = running.step, running.store_items, running.version
        else:
            step, ungoverned = state.steps + 1, True
            call = None if running else state.requests.get(key)  # not allowed, and it ran anyway
    if "cwd" in content and "workspace" not in content:
        content = content | {"workspace": _workspace(state, event, content["cwd"])}
    event = replace(
        event,
        control=control.head.version,
        policy_set=control.policy_set,
        user=member.user,
        from_user=event.from_user and member.parent is None,
        again=earlier is not None,
        step=step,
        ungoverned=ungoverned,
        call=call,
        store_items=items,
        during=_command_version(submission.during, state) if submission.during else None,
    )
    return event, content


def _command_version(decision_id: str, state: SessionState) -> int:
    stream, _, version = decision_id.partition("-")
    if stream != state.head.stream or int(version) > state.head.version:
        raise Invalid("`during` should be the id of an earlier decision in the same session tree.")
    return int(version)


def _workspace(state: SessionState, event: Decided, cwd: str) -> str:
    """Where the runtime names none, it is the session tree's first folder, as a model chooses later ones."""
    if state.workspace == ERASED_WORKSPACE and event.kind == "prompt":
        return cwd
    return state.workspace or cwd


def request_of(
    event: Decided, content: Content, id: str, at: datetime, context: Context
) -> Request:
    """What policies see of a decision, whether it is being made or was made long ago."""
    payload = released(content)
    return Request(
        id=id,
        kind=event.kind,
        payload=payload,
        at=at,
        agent=event.agent,
        session=event.session,
        user=event.user,
        tool=event.tool,
        step=event.step,
        from_user=event.from_user,
        is_error=event.is_error,
        ungoverned=event.ungoverned,
        facts=_network_facts(event, payload) if event.site else context.catalogue.tool(event.tool),
        own_domains=context.catalogue.own_domains,
        fingerprint=context.fingerprint,
        workspace=content.get("workspace", ""),
        protected=context.protected + tuple(content.get("protected", ())),
        store_items=event.store_items,
        inherited=event.inherited,
        cwd=content.get("cwd", ""),
        confined=event.confined,
        is_network_judged=context.is_network_judged,
        are_commands_judged=context.are_commands_judged,
        allowed_effects=context.allowed_effects,
        allowed_commands=context.allowed_commands,
        tuning=context.catalogue.tuning,
        sandbox=context.catalogue.sandbox,
        checkouts=content.get("checkouts", ()),
        masked=content.get("masked", ()),
        annotate=context.annotate,
    )


def _network_facts(event: Decided, arguments: Json) -> Tool:
    call = network.parse_rewritten(event.tool, arguments)
    if call is None:
        return UNKNOWN
    return NETWORK_READ if call.is_read else NETWORK_SEND


def step_of(entry: Entry, context: Context, judged: Request | None = None) -> Step | None:
    """What policies fold. Live decisions, rebuilds and backtests all come through here.

    If the entry records `judged`, that request is used, so that its annotation is made only once.
    """
    record, event = entry.record, entry.record.event
    if not isinstance(event, Decided) or event.kind == "proposal":
        return None
    if record.content_digest is None:
        return None  # it was refused unread, as a repeat of an erased request is
    if (content := entry.content) is None:
        raise LookupError(f"the content of event {record.id} is missing from the log")
    # Only an event that this process has just made shares the very `at` of a request.
    if not (judged and judged.at is record.at and judged.id == record.id and event.judged):
        judged = request_of(event, content, record.id, record.at, context)
    return Step(judged, event.verdict, content["payload"], event.again)
