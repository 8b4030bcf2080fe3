"""Erasing sessions' content, and what is cached of it."""

from collections.abc import Callable
from datetime import datetime
from typing import Literal

from backburn.analysis.addresses import host_name
from backburn.core.access import Principal
from backburn.core.errors import NotFound
from backburn.core.events import ApprovalExpired, GrantRevoked, SessionErased
from backburn.core.ledger import SessionState
from backburn.core.records import Draft
from backburn.engine.cache.tree import Tree
from backburn.engine.engine import Engine
from backburn.engine.upkeep import Chore
from backburn.log import erasure as store
from backburn.policyset.policy_state import carried_by
from backburn.reports import follow

Cause = Literal["request", "retention"]


def _erasure(tree: Tree, now: datetime, cause: Cause, by: str) -> list[Draft]:
    ledger = tree.ledger
    drafts: list[Draft] = [
        (ApprovalExpired(a.version, "erasure" if a.is_open(now) else "timeout"), None)
        for a in ledger.approvals.values()
        if a.is_unsettled
    ]
    drafts += [
        (GrantRevoked(grant.version, by), None)
        for grant in ledger.grants.values()
        if now < grant.expires_at
    ]
    return [*drafts, (SessionErased(cause, by), carried_by(tree.panel.seats, ledger))]


async def erase_tree(
    engine: Engine,
    session: str,
    cause: Cause,
    by: str,
    only_if: Callable[[SessionState, datetime], bool] = lambda *_: True,
) -> None:
    async def attempt(tree: Tree) -> None:
        if only_if(tree.ledger, engine.clock()):
            await engine.folding.convene(tree, tree.ledger.agent)
            await engine.trees.extend(
                tree, engine.clock, lambda _, now: _erasure(tree, now, cause, by)
            )

    await engine.trees.visit(session, attempt)


async def _erase(engine: Engine, admin: Principal, sessions: list[str]) -> int:
    for session in sessions:
        await erase_tree(engine, session, "request", admin.name)
    await follow.catch_up(engine.database)  # which deletes the content
    return len(sessions)


async def erase_session(engine: Engine, admin: Principal, session: str) -> int:
    """Erases the session's whole tree, whose members have shared what they read."""
    admin.require("administer")
    return await _erase(engine, admin, [session])


async def erase_user(engine: Engine, admin: Principal, user: str) -> int:
    admin.require("administer")
    await follow.catch_up(engine.database)
    streams = await store.streams_of_user(engine.database, user) if user.isprintable() else []
    if not streams:
        raise NotFound(f"No session has acted for a user named exactly {user!r}.")
    return await _erase(engine, admin, streams)


def forgetting_erased(engine: Engine) -> Chore:
    seen: int | None = None

    async def forget_erased() -> None:
        """Drop what this process has cached of sessions that were erased through another."""
        nonlocal seen
        if seen is None:
            seen = await follow.projected(engine.database)
        for stream, position in await store.erased_since(engine.database, seen):
            await engine.trees.refresh(stream)
            host_name.cache_clear()
            seen = position + 1

    return "forget erased sessions", 0.5, forget_erased
