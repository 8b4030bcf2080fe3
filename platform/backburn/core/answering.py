"""The rules for a person's answer to an approval."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.errors import Invalid, Unauthenticated
from backburn.core.events import ApprovalAnswered
from backburn.core.grants import GrantTerms, issue, issue_for_site
from backburn.core.outcomes import denied_by
from backburn.core.past import Past
from backburn.core.records import Change, Draft, Entry
from backburn.core.session import Attachment, SessionState
from backburn.core.settling import comments_on, due_for_approval, refusals


class AnswerCommand(Struct, frozen=True):
    person: Principal
    ask: Entry
    decision: Literal["approve", "deny"]
    comment: str = ""
    grant: GrantTerms | None = None


def take_answer(
    control: Control, past: Past, state: SessionState, given: AnswerCommand, now: datetime
) -> Change:
    """The answer, and what follows at once: refusals, a grant, or the policy that was proposed."""
    person, ask, decision = given.person, given.ask, given.decision
    approval = state.approvals[ask.record.version]
    if due := due_for_approval(control, past, state, approval, now):
        return Change(due, then_again=True)
    # The answer may have been under way for some time.
    if person.as_of and not control.still_counts(person.name, person.as_of, now):
        raise Unauthenticated("Your access changed while this answer was on its way.")
    stop = control.stop_on(state, state.agent)
    if stop and decision == "approve" and approval.answered == "pending":
        raise Invalid(
            f"{stop.by} has stopped this {stop.of_what}. Nothing can be approved until it is resumed."
        )
    status = approval.status_after(decision, person.name, state.users, now)
    answered = ApprovalAnswered(
        approval.version, decision, person.name, status, control.head.version
    )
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
    return Change(drafts)
