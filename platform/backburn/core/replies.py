"""What the agent is told."""

from collections.abc import Callable

import msgspec
from msgspec import UNSET, Struct, UnsetType

from backburn.core import jsons
from backburn.core.errors import Unavailable
from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.records import Entry, event_id
from backburn.core.verdicts import Verdict

PAYLOAD_FIELD = {
    "prompt": "text",
    "call": "arguments",
    "result": "result",
    "proposal": "proposal",
    "usage": "usage",
}
_encode = msgspec.json.Encoder().encode


class PolicyAnswer(Struct, gc=False):
    name: str
    verdict: Verdict
    reason: str
    error: bool
    shadow: bool


class Decision(Struct, omit_defaults=True):
    """`text`, `arguments` or `result` is present only when a policy changed it. Use it instead."""

    id: str
    session_id: str
    verdict: Verdict
    reason: str
    approval_id: str | None
    policies: list[PolicyAnswer]
    advice: str = ""
    comment: str = ""
    error: bool = False
    ungoverned: bool = False
    text: str | UnsetType = UNSET
    arguments: dict[str, Json] | UnsetType = UNSET
    result: Json = UNSET
    usage: dict[str, Json] | UnsetType = UNSET

    def as_json(self) -> bytes:
        # Only content can hold a lone surrogate, which the quick encoder refuses.
        is_bare = self.text is self.arguments is self.result is self.usage is UNSET
        if is_bare and self.verdict == "allow" and not self.comment:
            return _encode(self)
        return jsons.dumps(msgspec.to_builtins(self))


def reply_to(entry: Entry, unmask: Callable[[Json], Json], *, has_withheld: bool) -> Decision:
    record, event, content = entry.record, entry.decision, entry.content or {}
    approval = record.awaited_approval or event.behind
    reason, comment = event.reason, content.get("comment", "")
    # A detail may quote any earlier content, so it is told only to an agent that has seen it all.
    if event.kind == "call" and event.verdict != "allow" and not has_withheld:
        details: Json = content.get("details", {})
        for ruling in event.policies:
            if (
                ruling.verdict == event.verdict
                and not (ruling.error or ruling.shadow)
                and ruling.name in details
            ):
                reason += " " + details[ruling.name]["detail"]
    reply = Decision(
        record.id,
        event.session,
        event.verdict,
        f"{reason} Comment: {comment}" if comment else reason,
        event_id(record.stream, approval) if approval else None,
        [PolicyAnswer(r.name, r.verdict, r.reason, r.error, r.shadow) for r in event.policies],
        _advice(event),
        comment,
        event.error,
        event.ungoverned,
    )
    if event.shown and event.verdict == "allow":
        if not content:
            raise Unavailable("The rewritten payload is missing from the log.")
        setattr(reply, PAYLOAD_FIELD[event.kind], unmask(content["released"]))
    return reply


def _advice(event: Decided) -> str:
    if event.verdict == "allow":
        return ""
    if event.verdict == "ask":
        return "A person has been asked. Carry on with other work and repeat this request unchanged later."
    if event.error:
        return "This was a failure, not a judgement. Tell the user, who can have an administrator look."
    if event.kind == "result":
        return "The tool ran, but its result is withheld. Carry on without it, and tell the user."
    return "Do not retry it or work around it. Carry on without this step, and tell the user why."
