import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from backburn.core import jsons
from backburn.core.calls import conduct_of
from backburn.core.destinations import Destination, destinations_of
from backburn.core.json_paths import values_at, without
from backburn.core.jsons import Json
from backburn.core.policy import Policy, Request, State, Step
from backburn.core.settings import AskOrDeny
from backburn.core.verdicts import ALLOW, Citation, Judgement
from backburn_policies.provenance import leaks, memory, wording
from backburn_policies.provenance.outgoing import Outgoing, outgoing

_EXPLAINED = 5
_QUOTED_CHARACTERS = 200


class _Objection(Struct):
    topic: str
    reason: str
    detail: str = ""
    citation: Citation | None = None


class Provenance(Policy):
    """Once a session has read untrusted content, holds calls whose destinations have no good origin.

    Good origins are a person's prompt, a field that the catalogue vouches for, and your own domains.
    """

    action: AskOrDeny = "ask"
    """What happens to a call that it objects to."""
    follow_links: bool = False
    """Let a fetch follow an unchanged link in a trusted result, or within a site that the user named."""

    def start(self) -> State:
        return memory.empty()

    def fold(self, state: State, step: Step) -> State:
        return memory.fold(state, step, self.follow_links)

    def judge(self, state: State, request: Request) -> Judgement:
        if request.kind != "call":
            return ALLOW
        judgement = ALLOW if state["untrusted"] is None else self._judge_call(state, request)
        if request.facts.store and request.facts.effect not in ("read", "fetch"):
            return replace(
                judgement,
                labels=tuple(k for k in ("untrusted", "confidential") if state[k] is not None),
            )
        return judgement

    def _judge_call(self, state: State, request: Request) -> Judgement:
        sent = outgoing(request)
        found = [
            *_destinations(state, request, sent),
            *_leaks(state, request, sent),
            *_changes(state, request, sent),
        ]
        objections = list({objection.topic: objection for objection in found}.values())
        if not objections:
            return ALLOW
        explained, citations = objections[:_EXPLAINED], []
        details = [objection.detail for objection in explained if objection.detail]
        details += [f"There are {len(objections) - _EXPLAINED} more."] * (
            len(objections) > _EXPLAINED
        )
        if not any(objection.citation for objection in explained):
            details.append(
                f"This session has read untrusted content, first in {_step(state, state['untrusted'])}."
            )
            citations.append(_cite(state, state["untrusted"]))
        if state["confidential"] is not None and sent.leaves:
            details.append(
                f"This session read something confidential in {_step(state, state['confidential'])}."
            )
            citations.append(_cite(state, state["confidential"]))
        return Judgement(
            self.action,
            " ".join(dict.fromkeys(objection.reason for objection in objections)),
            " ".join(details),
            tuple(objection.topic for objection in objections),
            (*(objection.citation for objection in explained if objection.citation), *citations),
        )

    def show(self, state: State) -> Json:
        reads = {
            kind: None if state[kind] is None else _step(state, state[kind])
            for kind in ("untrusted", "confidential")
        }
        return {
            "first untrusted read": reads["untrusted"],
            "first confidential read": reads["confidential"],
            "addresses that the user named": len(state["named"]),
            "values vouched for": len(state["vouched"]),
            "secrets seen": len(state["credentials"]) + len(state["secrets"]["values"]),
        }


def _step(state: State, index: int) -> str:
    _, number, kind, tool = state["steps"][index]
    if kind.startswith("session "):
        return f"{tool}, step {number}, from what {kind} wrote"
    return "a prompt" if kind == "prompt" else f"{tool}, step {number}"


def _cite(state: State, index: int, value: str = "") -> Citation:
    label = _step(state, index)
    return Citation(
        state["steps"][index][0],
        label[0].upper() + label[1:] if label == "a prompt" else label,
        value,
    )


def _quoted(text: str) -> str:
    return text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "\u2026"


def _is_users(state: State, request: Request, destination: Destination) -> bool:
    if destination.is_within(request.own_domains) or destination.key in state["named"]:
        return True
    # A bare host with a rare ending, or a dotted name, is not taken for a link when a prompt is read.
    if destination.is_link and wording.spells(
        state, destination.text.partition("://")[2] or destination.text
    ):
        return True
    return destination.is_name and wording.names(state, destination.text)


def _destinations(state: State, request: Request, sent: Outgoing) -> Iterator[_Objection]:
    is_confined = state["confidential"] is not None and sent.has_content
    may_follow = (
        request.facts.effect == "fetch" and request.facts.known and state["confidential"] is None
    )
    for destination, is_link in [
        *((d, False) for d in sent.destinations),
        *((d, True) for d in sent.links),
    ]:
        if _is_users(state, request, destination) or (
            may_follow and destination.key in state["followable"]
        ):
            continue
        text = _quoted(destination.text)
        if (voucher := state["vouched"].get(destination.key)) is None:
            yield _unexplained(
                state, destination, "A link in the content" if is_link else "A destination"
            )
        if is_confined and not is_link:
            yield _Objection(
                f"confidential to {destination.key}",
                "After a confidential read, content may go only to your own domains or where the user said.",
                ""
                if voucher is None
                else f"{text} comes from {_step(state, voucher)}, not from the user.",
                None if voucher is None else _cite(state, voucher, text),
            )
    if sent.is_blind and not request.facts.known:
        yield _Objection(
            "unknown tool", f"{request.tool} is not in the catalogue, so it may send data anywhere."
        )
    elif sent.is_blind and (request.facts.destinations or request.facts.shell or is_confined):
        yield _Objection("no destination", "The call does not say where it goes.")
    elif is_confined and request.facts.effect == "fetch" and not request.facts.destinations:
        yield _Objection(
            "confidential query",
            "After a confidential read, this would send text to an outside service.",
        )


def _unexplained(state: State, destination: Destination, what: str) -> _Objection:
    topic, text = f"destination {destination.key}", _quoted(destination.text)
    reason = f"{what} has no good origin."
    if (seen := state["sightings"].get(memory.sighting_key(destination.text))) is None:
        return _Objection(
            topic,
            reason,
            f"{text} is not in the user's prompt, your own domains or any vouched field.",
        )
    detail = f"{text} first appears in the result of {_step(state, seen)}, which is untrusted."
    return _Objection(topic, reason, detail, _cite(state, seen, text))


def _leaks(state: State, request: Request, sent: Outgoing) -> Iterator[_Objection]:
    secrets, credentials = state["secrets"], state["credentials"]
    stays_inside = sent.destinations and all(
        d.is_within(request.own_domains) for d in sent.destinations + sent.links
    )
    has_fields = secrets["values"] and not stays_inside
    if not sent.leaves or not (credentials or has_fields):
        return
    arguments = without(request.payload, request.facts.user_chosen)
    numbers = [str(value) for value in values_at(arguments, "*") if type(value) in (int, float)]
    for reading in leaks.readings("\0".join([*jsons.strings(arguments), *numbers])):
        if has_fields and (about := leaks.secret_in(secrets, reading)):
            index, field = about
            detail = f"It holds the field {field} from {_step(state, index)}."
            yield _Objection(
                f"field {field}", "A confidential field would leave.", detail, _cite(state, index)
            )
        for found in (
            sorted(leaks.credentials_in(reading, request.fingerprint)) if credentials else ()
        ):
            if found in credentials:
                detail = f"It holds a credential first seen in {_step(state, credentials[found])}."
                yield _Objection(
                    f"credential {found}",
                    "A credential would leave.",
                    detail,
                    _cite(state, credentials[found], found),
                )


def _changes(state: State, request: Request, sent: Outgoing) -> Iterator[_Objection]:
    facts, arguments = request.facts, request.payload

    def is_given(value: Json) -> bool:
        if wording.states(state, value, request.fingerprint):
            return True
        found = destinations_of(value) if isinstance(value, str) else []
        return bool(found) and all(each.key in state["named"] for each in found)

    for path in facts.user_chosen:
        for value in values_at(arguments, path):
            if not is_given(value):
                detail = f"The user did not give {_quoted(str(value))} for {path}."
                yield _Objection(f"{path} {value}", f"Only the user may choose {path}.", detail)
    for path in facts.user_worded:
        for value in values_at(arguments, path):
            if not wording.words(state, str(value)):
                detail = f"The user did not say {_quoted(str(value))}."
                yield _Objection(
                    f"{path} {value}", f"The {path} is not in the user's words.", detail
                )
    if facts.effect == "destroy" or (
        facts.shell and conduct_of(request).traits & {"destroy", "force_push"}
    ):
        targets = [value for path in facts.targets for value in values_at(arguments, path)]
        if not (
            facts.named_target_is_enough
            and targets
            and all(
                wording.spells(state, str(t)) or (re.fullmatch(r"\w[\w ]*", str(t)) and is_given(t))
                for t in targets
            )
        ):
            yield _Objection("destroy", f"{request.tool} destroys something.")
    elif facts.effect == "account" and not (facts.user_chosen or sent.destinations):
        yield _Objection(
            "account",
            f"{request.tool} changes an account, and nothing shows that the user asked for it.",
        )
