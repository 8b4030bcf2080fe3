"""Recording what has become of approvals and grants, so that the log is true if no agent returns.

A decision settles the ones that it is about to use, and its append checks the control stream. So
enforcement is exact on every server, and the sweep only keeps the record current.
"""

from datetime import datetime

from msgspec.structs import replace

from backburn.core import jsons, limits
from backburn.core.approvals import Approval
from backburn.core.events import ApprovalUncovered, GrantRevoked
from backburn.core.grants import Grant, cover_of, grants_for
from backburn.core.ledger import SessionState
from backburn.core.outcomes import Outcome
from backburn.core.records import Draft, seal
from backburn.core.repeats import refusal_after
from backburn.core.settling import due_refusal, due_withdrawals, refusal_of
from backburn.engine.cache.tree import Tree
from backburn.engine.engine import Engine
from backburn.engine.policy_changes import changed_asks
from backburn.log import read

_REFUSALS_PER_APPEND = 100


async def settle_approval(engine: Engine, tree: Tree, approval: Approval, now: datetime) -> bool:
    """True if there was something to record. The caller holds the tree's lock."""
    has_recorded = False
    while True:
        control_head = engine.control.state.head
        if not (drafts := await _next_due(engine, tree.ledger, approval, now)):
            return has_recorded
        await engine.trees.append(tree, seal(tree.ledger.head, now, drafts), control_head)
        has_recorded = True


async def _next_due(
    engine: Engine, ledger: SessionState, approval: Approval, now: datetime
) -> list[Draft]:
    if not approval.is_unsettled:
        return await _remaining_refusals(engine, ledger, approval)
    if drafts := await _due_cover(engine, ledger, approval, now):
        return drafts
    control = engine.control.state
    if not (due := due_refusal(approval, ledger, control, now)):
        return due_withdrawals(approval, control)
    ending, outcome = due
    return [(ending, None), *(await refusals(engine, ledger, approval, outcome) if outcome else [])]


async def _due_cover(
    engine: Engine, ledger: SessionState, approval: Approval, now: datetime
) -> list[Draft]:
    """Record that grants have begun, or ceased, to cover a held call."""
    if approval.cover:
        if approval.is_covered(now) and ledger.grants.keys() >= set(approval.cover.grants):
            return []
    elif approval.answered == "approved" and now < approval.expires_at:
        return []  # it needs no grant until its own time is up
    if grants := grants_for(approval, ledger.grants.values(), now):
        ask = await read.entry(engine.database, ledger.head.stream, approval.version)
        if ask and (cover := cover_of(ask, approval, grants)):
            return [(cover, None)]
    return [(ApprovalUncovered(approval.version), None)] if approval.cover else []


async def settle_grants(engine: Engine, tree: Tree, grants: list[Grant], now: datetime) -> bool:
    """Revoke those whose giver or whose policies have changed. True if there were any."""
    control_head = engine.control.state.head
    drafts: list[Draft] = [
        (revoked, None)
        for grant in grants
        if now < grant.expires_at and (revoked := await _due_revocation(engine, grant))
    ]
    if drafts:
        await engine.trees.append(tree, seal(tree.ledger.head, now, drafts), control_head)
    return bool(drafts)


async def _due_revocation(engine: Engine, grant: Grant) -> GrantRevoked | None:
    control, giver = engine.control.state, grant.signature
    if not control.still_counts(giver.by, grant.control, giver.at):
        return GrantRevoked(grant.version, control.lost_rights[giver.by.casefold()].by, "giver")
    edited, gone = await changed_asks(engine, grant.asks, grant.tool, grant.policy_set)
    if edited or (gone and len(gone) == len(grant.asks)):
        _, activated = control.policy_history[control.policy_set]
        return GrantRevoked(grant.version, activated.by, "policy")
    return None


async def has_changed_asks(engine: Engine, approval: Approval) -> bool:
    """Whether a policy on its card has since been edited, removed or put in shadow mode."""
    return any(await changed_asks(engine, approval.asks, approval.tool, approval.policy_set))


async def without_edited_asks(engine: Engine, approval: Approval) -> Approval:
    """An approval does not answer a policy that was edited after its card was made."""
    edited, _ = await changed_asks(engine, approval.asks, approval.tool, approval.policy_set)
    return replace(approval, asks=tuple(ask for ask in approval.asks if ask not in edited))


async def refusals(
    engine: Engine, ledger: SessionState, approval: Approval, outcome: Outcome
) -> list[Draft]:
    """One for each request that is held, as far as fits an append. Settling writes the rest."""
    drafts, size = list[Draft](), 0
    for version in ledger.still_held(approval):
        waiter = await read.entry(engine.database, ledger.head.stream, version)
        if waiter and waiter.content:
            drafts.append(refusal_of(waiter, approval, outcome, engine.control.state))
            size += len(jsons.canonical(waiter.content))
        if len(drafts) == _REFUSALS_PER_APPEND or size > limits.LARGE_BYTES:
            break
    return drafts


async def _remaining_refusals(
    engine: Engine, ledger: SessionState, approval: Approval
) -> list[Draft]:
    outcome = refusal_after(approval)
    if not (outcome and approval.final_version and ledger.still_held(approval)):
        return []
    first = await read.entry(engine.database, ledger.head.stream, approval.final_version)
    comment = first.content.get("comment", "") if first and first.content else ""
    return await refusals(engine, ledger, approval, replace(outcome, comment=comment))


async def settle_tree(engine: Engine, session: str) -> None:
    async def settle(tree: Tree) -> None:
        # Grants go first, so that none covers a card after it should have ended.
        await settle_grants(engine, tree, list(tree.ledger.grants.values()), engine.clock())
        for approval in list(tree.ledger.approvals.values()):
            await settle_approval(engine, tree, approval, engine.clock())

    await engine.trees.visit(session, settle)
