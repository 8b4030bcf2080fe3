"""Provenance's rules for a confined program's push, whose refs the launcher has read."""

from collections.abc import Iterator

from backburn.analysis.places import Offer
from backburn.analysis.repositories import (
    branch_place,
    is_protected,
    repository_at,
    repository_place,
)
from backburn.core.catalogue import Tuning
from backburn.core.network import Push, Ref
from backburn.core.policy import Request
from backburn_policies.provenance.objections import Objection, quoted


def to_another_repository(push: Push, request: Request, topic: str) -> Iterator[Objection]:
    repository = _repository_of(push)
    offer = Offer(repository_place(repository)) if repository else None
    if not (offer and offer.is_known(request.known)):
        name = quoted(push.repository)
        detail = f"{name} is not a remote of the workspace, and the user did not name it."
        yield Objection(topic, "This pushes to another repository.", detail, offer=offer)


def objections_to(push: Push, request: Request) -> Iterator[Objection]:
    if push.options:
        reason = "This push has options, which can merge it or change how it is built."
        yield Objection(f"options {push.options}", reason, setting="push")
    for ref in push.refs:
        topic = f"{ref.change} {ref.name} in {push.repository}"
        detail = f"It would {ref.change} {quoted(ref.name)} in {quoted(push.repository)}."
        if ref.change == "delete":
            yield Objection(
                topic, "This push deletes a branch or a tag.", detail, setting="destroy"
            )
        elif ref.change == "force":
            yield Objection(topic, "This push overwrites history.", detail, setting="destroy")
        elif ref.branch is None:
            reason = "This pushes a tag, or another ref that is not a branch."
            yield Objection(topic, reason, detail, setting="push")
        elif reason := _why_protected(ref, push, request.tuning):
            repository = _repository_of(push)
            offer = Offer(branch_place(ref.branch, repository)) if repository else None
            if not (offer and offer.is_known(request.known)):
                yield Objection(topic, reason, detail, setting="push", offer=offer)


def _repository_of(push: Push) -> str:
    """Spelt as for a command, so that one answer serves confined and unconfined sessions."""
    return repository_at(f"https://{push.repository}")


def _why_protected(ref: Ref, push: Push, tuning: Tuning) -> str:
    branch, default = ref.branch or "", (push.default_branch or "").removeprefix("refs/heads/")
    if is_protected(branch, default, Tuning()):
        return "This pushes to the default branch."
    if is_protected(branch, default, tuning):
        return "This pushes to a protected branch."
    if ref.change == "update" and not default:
        return "This changes a branch, and the repository does not say which is its default."
    return ""
