"""An agent's request, from its body to its reply. The rules are in `core/decide.py`."""

import asyncio
from collections.abc import Callable, Coroutine
from datetime import datetime
from functools import partial
from time import monotonic
from typing import Any

from backburn.analysis.intake import admit
from backburn.core import limits
from backburn.core.bodies import Body, ProposalBody
from backburn.core.decide import Pending, conclude, prepare
from backburn.core.destinations import audiences_of
from backburn.core.errors import Unavailable
from backburn.core.records import Change, Entry
from backburn.core.replies import Decision, reply_to
from backburn.core.submissions import Submission
from backburn.engine.cache.counts import complete_counts
from backburn.engine.cache.session import CachedSession
from backburn.engine.engine import Engine
from backburn.engine.execute import TOO_FAST, TRIES, Attempt, execute
from backburn.engine.handoffs import refuse_foreign_parent
from backburn.engine.past import with_past
from backburn.engine.proposals import check_attachable
from backburn.log.work_limit import NO_LIMIT, TooMuchWork, work_limit
from backburn.policyset.recall import Recall

_MAY_LACK_ID = ("prompt", "usage")

Gone = Callable[[], Coroutine[Any, Any, None]]


async def _never() -> None:
    await asyncio.Event().wait()


async def submit(engine: Engine, token_hash: str, body: Body, gone: Gone = _never) -> Decision:
    """Decide on an agent's request, holding an ask for up to `body.wait` seconds.

    `gone` returns if the caller hangs up. An approval is never collected for a caller who has.
    """
    caller = engine.control.principal(token_hash)
    caller.require("submit")
    submission, masker = admit(body, caller.name, engine.keys.digest)
    if isinstance(body, ProposalBody):
        await check_attachable(engine.workers, body.use, submission.content["payload"]["with"])
    cached, entry = await record(engine, submission, token_hash)
    if body.wait and entry.decision.verdict == "ask":
        deadline, hung_up = monotonic() + body.wait, asyncio.create_task(gone())
        try:
            while entry.decision.verdict == "ask":
                if not await _hold(engine, cached, entry, deadline, hung_up):
                    break
                cached, entry = await record(engine, submission, token_hash)
        except TooMuchWork:
            # Its ask is recorded, so it must be repeated under the same id, which we may have chosen.
            id = {f"{body.kind}_id": entry.decision.request_id} if body.kind in _MAY_LACK_ID else {}
            raise TooMuchWork(wait=max(deadline - monotonic(), 0), **id) from None
        finally:
            hung_up.cancel()
    return reply_to(entry, masker.unmask, has_withheld=cached.state.has_withheld)


async def record(
    engine: Engine,
    submission: Submission,
    token_hash: str | None,
    *,
    at: datetime | None = None,
) -> tuple[CachedSession, Entry]:
    """Find a submission's session tree and decide on it there. An import has no token."""
    stream = submission.event.session
    for _ in range(TRIES):
        if submission.lineage:
            stream = await _stream_of_family(engine, submission)
        with engine.cache.session(stream) as cached:
            if cached.users > limits.QUEUED_PER_SESSION:
                raise Unavailable(
                    f"This session is at its limit of {limits.QUEUED_PER_SESSION:,} requests at once."
                )
            async with cached.lock:
                if cached.runner.keeps_stalling and work_limit.get() is not NO_LIMIT:
                    raise TooMuchWork
                if submission.is_large:  # it is dear to judge twice
                    await engine.control.refresh()
                    await cached.refresh()
                decide = partial(_decide, engine, cached, submission, token_hash)
                if entry := await execute(engine, cached, decide, at):
                    return cached, entry
            stream = cached.state.root or stream
    raise Unavailable(TOO_FAST)


async def _decide(
    engine: Engine,
    cached: CachedSession,
    submission: Submission,
    token_hash: str | None,
    attempt: Attempt,
) -> Change | None:
    """Run the decider, with the policies between its two halves. None if this is the wrong stream."""
    state, event = cached.state, submission.event
    if state.root:
        return None
    if attempt.is_retry and submission.lineage and event.session not in state.members:
        return None  # a relative may have opened another session tree meanwhile
    if token_hash is not None:
        engine.control.principal(token_hash)  # it may have been revoked meanwhile
    pending = await with_past(engine, state.head.stream, prepare, state, submission, attempt.now)
    if isinstance(pending, Pending) and cached.has_laggards(event.agent):
        await cached.catch_up_policies(event.agent)
        attempt.now = engine.clock()  # a long history takes time, in which an approval may expire
        pending = await with_past(
            engine, state.head.stream, prepare, state, submission, attempt.now
        )
    if not isinstance(pending, Pending):
        return pending
    runner = cached.runner
    request = pending.request(runner.context)
    shared = {}
    if streams := runner.shared_streams(request):
        await attempt.lock_shared(engine, streams)
        for stream, needs in runner.count_needs(request).items():
            await complete_counts(engine.database, attempt.shared[stream], needs)
        shared = {stream: each.state for stream, each in attempt.shared.items()}
    load = engine.destinations.current if attempt.is_retry else engine.destinations.recent
    recall = Recall(load, engine.control.state, state.head.stream)
    return conclude(state, pending, await runner.judge(request, shared, recall))


async def _stream_of_family(engine: Engine, submission: Submission) -> str:
    """The session tree of the nearest relative that has one, or else the eldest's own stream."""
    for session in (submission.event.session, *(id for id, _ in submission.lineage)):
        if root := await engine.cache.root_of(session):
            return root
    await refuse_foreign_parent(engine, submission)
    return session


async def _hold(
    engine: Engine,
    cached: CachedSession,
    ask: Entry,
    deadline: float,
    hung_up: asyncio.Future[None],
) -> bool:
    """Wait until the ask may have been answered. False if the caller is to have it back as it is."""
    stream, waiting, left = ask.record.stream, engine.waiting, deadline - monotonic()
    if left <= 0 or waiting.closing:
        return False
    approval = cached.state.approvals[ask.decision.behind or ask.record.awaited_approval]
    until = approval.wait_ends(ask.record.at) if ask.decision.behind else approval.expires_at
    left = min(left, (until - engine.clock()).total_seconds())
    audiences = audiences_of(ask).values() if ask.decision.places else ()
    # Nothing has been awaited since the verdict was reached, so no answer can be missed.
    with engine.cache.session(stream):
        await waiting.wait(stream, approval.version, max(left, 0.01), hung_up, audiences)
    return not (hung_up.done() or waiting.closing)
