"""The decision path: judge against cached state, commit, and only then answer."""

import asyncio
from collections.abc import Callable, Coroutine
from time import monotonic
from typing import Any

from backburn.analysis.masking import Masker
from backburn.core import limits
from backburn.core.answers import PAYLOAD_FIELD, Decision, answer_for
from backburn.core.errors import Unavailable
from backburn.core.events import Decided
from backburn.core.membership import SessionRef
from backburn.core.records import Entry
from backburn.core.repeats import awaited_approval, is_ask
from backburn.core.submissions import Submission
from backburn.engine.attempt import attempt_decision
from backburn.engine.cache.tree import Tree
from backburn.engine.engine import Engine
from backburn.engine.handoffs import refuse_foreign_parent
from backburn.engine.intake import Body, ProposalBody, admit
from backburn.engine.proposals import check_attachable
from backburn.log.append import Stale
from backburn.log.read import Heavy

_ATTEMPTS = 1_000

Gone = Callable[[], Coroutine[Any, Any, None]]


async def _never() -> None:
    await asyncio.Event().wait()


async def decide(engine: Engine, token_hash: str, body: Body, gone: Gone = _never) -> Decision:
    """Decide on an agent's request, holding an ask for up to `body.wait` seconds.

    `gone` returns if the caller hangs up. An approval is never collected for a caller who has.
    Raises `Heavy` for a session that keeps stalling this process, if there is another to take it.
    """
    caller = engine.control.principal(token_hash)
    caller.require("submit")
    claim, submission, masker = admit(body, caller.name, engine.keys)
    if isinstance(body, ProposalBody):
        await check_attachable(engine.workers, body.use, submission.payload["with"])
    tree, entry = await settle(engine, token_hash, claim, submission, may_hand_on=True)
    if body.wait and is_ask(entry.record):
        deadline, hung_up = monotonic() + body.wait, asyncio.create_task(gone())
        try:
            while is_ask(entry.record) and await _hold(engine, tree, entry, deadline, hung_up):
                tree, entry = await settle(engine, token_hash, claim, submission)
        finally:
            hung_up.cancel()
    return _reply(entry, tree.ledger.has_withheld, masker)


async def _hold(
    engine: Engine, tree: Tree, ask: Entry, deadline: float, hung_up: asyncio.Future[None]
) -> bool:
    """Wait until the ask may have been answered. False if the caller is to have it back as it is."""
    stream, waiting, left = ask.record.stream, engine.waiting, deadline - monotonic()
    if left <= 0 or waiting.closing:
        return False
    approval = tree.ledger.approvals[awaited_approval(ask.record) or 0]
    left = min(left, (approval.expires_at - engine.clock()).total_seconds())
    # Nothing has been awaited since the verdict was reached, so no answer can be missed.
    with engine.trees.use(stream):
        await waiting.wait(stream, approval.version, max(left, 0.01), hung_up)
    return not (hung_up.done() or waiting.closing)


async def settle(
    engine: Engine,
    token_hash: str | None,
    claim: SessionRef,
    submission: Submission,
    may_hand_on: bool = False,
) -> tuple[Tree, Entry]:
    """With no token, for the operator's own import."""
    trees, stream = engine.trees, claim.session
    # The append checks the cache. A large request is dear to judge twice, so it checks beforehand.
    reads_first = submission.is_large
    for _ in range(_ATTEMPTS):
        if claim.lineage:
            stream = await _stream_of_family(engine, claim)
        with trees.use(stream) as tree:
            if tree.users > limits.QUEUED_PER_SESSION:
                raise Unavailable(
                    f"This session is at its limit of {limits.QUEUED_PER_SESSION:,} requests at once."
                )
            await tree.lock.acquire()
            try:
                if tree.panel.keeps_stalling and may_hand_on and engine.folding.elsewhere:
                    raise Heavy
                if reads_first:
                    await engine.control.refresh()
                    await engine.folding.catch_up(tree)
                if tree.ledger.root:
                    stream = tree.ledger.root
                    continue
                if token_hash is not None:
                    engine.control.principal(token_hash)  # it may have been revoked meanwhile
                return tree, await attempt_decision(engine, tree, claim, submission)
            except Stale:
                reads_first = True
            finally:
                tree.lock.release()
    raise Unavailable("This session is being changed too fast to decide on. Try again.")


async def _stream_of_family(engine: Engine, claim: SessionRef) -> str:
    """The tree of the nearest relative that has one, or else the eldest's own stream."""
    for session in (claim.session, *(id for id, _ in claim.lineage)):
        if root := await engine.trees.root_of(session):
            return root
    await refuse_foreign_parent(engine, claim)
    return session


def _reply(entry: Entry, has_withheld: bool, masker: Masker) -> Decision:
    event, reply = entry.record.event, answer_for(entry, has_withheld)
    assert isinstance(event, Decided)
    if event.shown and event.verdict == "allow":
        if entry.content is None:
            raise Unavailable("The rewritten payload is missing from the log.")
        setattr(reply, PAYLOAD_FIELD[event.kind], masker.unmask(entry.content["released"]))
    return reply
