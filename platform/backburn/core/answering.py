"""The rules for a person's answer to an approval."""

from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.destinations import DestinationState, permission_for, remembering
from backburn.core.errors import Invalid, Unauthenticated
from backburn.core.events import ApprovalAnswered, Scope
from backburn.core.grants import GrantTerms, issue, issue_for_site
from backburn.core.outcomes import denied_by
from backburn.core.past import Past
from backburn.core.records import Change, Draft, Entry, Head
from backburn.core.session import Attachment, SessionState
from backburn.core.settling import comments_on, due_for_approval, refusals

_ACCESS_CHANGED = "Your access changed while this answer was on its way."


class AnswerCommand(Struct, frozen=True):
    person: Principal
    ask: Entry
    decision: Literal["approve", "deny"]
    comment: str = ""
    grant: GrantTerms | None = None
    remember: Scope | None = None


def take_answer(
    control: Control,
    past: Past,
    state: SessionState,
    given: AnswerCommand,
    now: datetime,
    destinations: dict[str, DestinationState] | None = None,
) -> Change:
    """The answer, and what follows at once: refusals, a grant, known destinations, or a proposed policy.

    `destinations` has the state of each that it would remember.
    """
    person, ask, decision = given.person, given.ask, given.decision
    approval = state.approvals[ask.record.version]
    if due := due_for_approval(control, past, state, approval, now):
        return Change(due, then_again=True)
    # The answer may have been under way for some time.
    if person.as_of and not control.still_counts(person.name, person.as_of, now):
        raise Unauthenticated(_ACCESS_CHANGED)
    stop = control.stop_on(state, state.agent)
    if stop and decision == "approve" and approval.answered == "pending":
        raise Invalid(
            f"{stop.by} has stopped this {stop.of_what}. Nothing can be approved until it is resumed."
        )
    status = approval.status_after(decision, person.name, state.users, now)
    answered = ApprovalAnswered(
        approval.version, decision, person.name, status, control.head.version
    )
    elsewhere: list[tuple[Head, list[Draft]]] = []
    if given.remember and destinations:
        # Losing the admin's role alone leaves the right to approve, which the check above is about.
        needed = permission_for(given.remember)
        if person.as_of and control.has_lost(person.name, needed, after=person.as_of):
            raise Unauthenticated(_ACCESS_CHANGED)
        new = remembering(ask, approval, person, given.remember, given.comment, control)
        answered = replace(answered, remembered=tuple(new), scope=given.remember)
        elsewhere = [(destinations[stream].head, [draft]) for stream, draft in new.items()]
    drafts: list[Draft] = [(answered, {"comment": given.comment} if given.comment else None)]
    if decision == "deny":
        said = " ".join(filter(None, [comments_on(past, approval), given.comment]))
        return Change(
            drafts + refusals(control, past, state, approval, denied_by(person.name, said))
        )
    if approval.kind == "proposal" and status == "approved" and ask.content:
        proposal = ask.content["payload"]
        attachment = Attachment(proposal["name"], proposal["use"], proposal["with"])
        drafts.append(state.attaching(attachment, person.name))
    if given.grant:
        drafts.append(issue(ask, approval, given.grant, person.name, now))
    elif approval.for_site and status == "approved":
        drafts.append(issue_for_site(ask, person.name, now))
    return Change(drafts, elsewhere)
