"""Finding the sessions that have something to settle, so that the record stays current.

A decision settles the ones that it is about to use, and its append checks the control stream. So
enforcement is exact on every server, and the sweep only keeps the record current.
"""

import asyncio
from contextlib import suppress
from time import monotonic

import sqlalchemy as sa

from backburn.core.access import Principal
from backburn.core.errors import Unavailable
from backburn.engine import stops
from backburn.engine.engine import Engine
from backburn.engine.settling import settle_session
from backburn.log.erasure import ERASURE
from backburn.reports import lists
from backburn.reports.projections import PROJECTIONS

_BUSY_SECONDS = 1
# Lists wait for erasure only while it has content to delete, and not while it merely lags.
_UNFINISHED_ERASURE = sa.text("""
    SELECT 1 FROM sessions JOIN positions p ON p.position = erased_position, LATERAL (
        SELECT FROM contents c WHERE c.stream = p.stream AND c.version < p.version LIMIT 1
    ) AS kept
    WHERE erased_position >= coalesce((SELECT next_position FROM progress WHERE reader = :name), 0)
    LIMIT 1
""").bindparams(name=ERASURE.name)


async def sweep(engine: Engine, *, skip_busy: bool = False) -> bool:
    """Settle what is overdue, or everything open if the control stream may have ended any of it.

    True if there was any. A session tree that stays busy or fails, as one with a hung policy or a damaged
    event does, holds up no other. The first failure is raised at the end.
    """
    changed_at = engine.control.state.unsettled_at
    is_all = engine.control.swept_to != changed_at
    if is_all:
        await PROJECTIONS.catch_up(engine.database)  # so that no approval from before it is missed
    streams = await lists.unsettled_streams(engine.database, engine.clock(), overdue=not is_all)
    deadline = monotonic() + (0 if skip_busy else _BUSY_SECONDS)
    has_skipped, failures = False, list[Exception]()
    for stream in streams:
        try:
            if not await _settle_when_free(engine, stream, deadline):
                has_skipped = True
        except Unavailable:
            raise
        except Exception as error:
            failures.append(error)
    if not has_skipped:
        engine.control.swept_to = changed_at
    if failures:
        raise failures[0]
    return bool(streams)


async def _settle_when_free(engine: Engine, stream: str, deadline: float) -> bool:
    """False if the session tree stayed busy until the deadline."""
    while engine.cache.is_busy(stream):
        if monotonic() >= deadline:
            return False
        await asyncio.sleep(0.01)
    await settle_session(engine, stream)
    return True


async def catch_up_for_reading(engine: Engine) -> None:
    """Fill the read models, and finish an erasure that a crash cut short. It appends no event."""
    await PROJECTIONS.catch_up(engine.database)
    if await engine.database.rows(_UNFINISHED_ERASURE):
        await ERASURE.advance(engine.database)


async def bring_up_to_date(engine: Engine) -> None:
    """Make the log and the read models say what is so now, before a list or an export reads them."""
    await catch_up_for_reading(engine)
    try:
        if not await sweep(engine):
            return
    except Exception:
        pass  # a log that is full or damaged can still be read, and the chore reports it
    await PROJECTIONS.catch_up(engine.database)


async def bring_session_up_to_date(engine: Engine, stream: str) -> None:
    """The same for one session tree, so that a card does not wait for every other open approval."""
    with suppress(Exception):
        await _settle_when_free(engine, stream, monotonic() + _BUSY_SECONDS)
    await catch_up_for_reading(engine)


async def stop_agent(engine: Engine, person: Principal, agent: str, reason: str) -> None:
    """Stop an agent, and refuse at once what its sessions were waiting for."""
    await stops.record_agent_stop(engine, person, agent, reason)
    await bring_up_to_date(engine)
