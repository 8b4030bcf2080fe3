"""Provenance's rules for a confined program's push, whose refs the launcher has read."""

from collections.abc import Iterator

from backburn.analysis.places import Offer
from backburn.analysis.repositories import (
    branch_place,
    is_protected,
    repository_at,
    repository_place,
)
from backburn.core.annotation import CallEffect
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
    for effect, objection in _by_effect(push, request):
        objection.setting = "push" if effect == "push" else "destroy"
        objection.is_left_to_shell = effect in request.allowed_effects
        yield objection


def _by_effect(push: Push, request: Request) -> Iterator[tuple[CallEffect, Objection]]:
    """Each with the effect that the same push would have as a command."""
    if push.options:
        reason = "This push has options, which can merge it or change how it is built."
        yield "push", Objection(f"options {push.options}", reason)
    for ref in push.refs:
        topic = f"{ref.change} {ref.name} in {push.repository}"
        detail = f"It would {ref.change} {quoted(ref.name)} in {quoted(push.repository)}."
        if ref.branch is None:
            reason = "This pushes a tag, or another ref that is not a branch."
            yield "push", Objection(topic, reason, detail)
        elif reason := _why_protected(ref, push, request.tuning):
            repository = "" if ref.change in ("delete", "force") else _repository_of(push)
            offer = Offer(branch_place(ref.branch, repository)) if repository else None
            if not (offer and offer.is_known(request.known)):
                yield "push", Objection(topic, reason, detail, offer=offer)
        # Of two with one topic, a card gives the later one's reason.
        if ref.change == "delete":
            yield "destroy", Objection(topic, "This push deletes a branch or a tag.", detail)
        elif ref.change == "force":
            yield "force_push", Objection(topic, "This push overwrites history.", detail)


def _repository_of(push: Push) -> str:
    """Spelt as for a command, so that one answer serves confined and unconfined sessions."""
    return repository_at(f"https://{push.repository}")


def _why_protected(ref: Ref, push: Push, tuning: Tuning) -> str:
    branch, default = ref.branch or "", (push.default_branch or "").removeprefix("refs/heads/")
    if is_protected(branch, default, Tuning()):
        return "This pushes to the default branch."
    if is_protected(branch, default, tuning):
        return "This pushes to a protected branch."
    if ref.change != "create" and not default:
        return "This changes a branch, and the repository does not say which is its default."
    return ""
