"""The decision path: judge against cached state, commit, and only then answer."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

import msgspec

from backburn.core import limits
from backburn.core.answers import PAYLOAD_FIELD, answer_for
from backburn.core.credentials import Masker
from backburn.core.deciding import (
    Submission,
    awaited_approval,
)
from backburn.core.errors import Unavailable
from backburn.core.events import Decided
from backburn.core.jsons import Json
from backburn.core.membership import Claim
from backburn.core.records import Entry
from backburn.engine.attempt import attempt_decision
from backburn.engine.engine import Engine
from backburn.engine.proposals import check_attachable
from backburn.engine.requests import Body, ProposalBody, admit
from backburn.engine.tree import Tree
from backburn.engine.trees import Trees
from backburn.log.append import Stale
from backburn.log.read import Heavy

_ATTEMPTS = 1_000
_STALLS = 2  # the first may have been the machine's doing

Gone = Callable[[], Coroutine[Any, Any, None]]


async def _never() -> None:
    await asyncio.Event().wait()


async def decide(engine: Engine, token_hash: str, body: Body, gone: Gone = _never) -> Json:
    """Decide on an agent's request, holding an ask for up to `body.wait` seconds.

    `gone` returns if the caller hangs up. An approval is never collected for a caller who has.
    Raises `Heavy` for a session that keeps stalling this process, if there is another to take it.
    """
    caller = engine.control.principal(token_hash)
    caller.require("submit")
    claim, submission, masker = admit(body, caller.name, engine.keys)
    if isinstance(body, ProposalBody):
        await check_attachable(engine.workers, body.use, submission.payload["with"])
    loop, hung_up = asyncio.get_running_loop(), None
    deadline = loop.time() + body.wait
    try:
        while True:
            tree, entry = await settle(engine, token_hash, claim, submission)
            event, left = entry.record.event, deadline - loop.time()
            assert isinstance(event, Decided)
            if event.verdict != "ask" or not body.wait or left <= 0 or engine.waiting.closing:
                break
            hung_up = hung_up or asyncio.create_task(gone())
            approval = tree.ledger.approvals[awaited_approval(entry.record) or 0]
            left = min(left, (approval.expires_at - engine.clock()).total_seconds())
            # Nothing has been awaited since the verdict was reached, so no answer can be missed.
            with engine.trees.use(entry.record.stream):
                await engine.waiting.wait(
                    entry.record.stream, approval.version, max(left, 0.01), hung_up
                )
            if hung_up.done() or engine.waiting.closing:
                break
    finally:
        if hung_up:
            hung_up.cancel()
    return _reply(entry, tree.ledger.has_withheld, masker)


async def settle(
    engine: Engine, token_hash: str | None, claim: Claim, submission: Submission
) -> tuple[Tree, Entry]:
    """With no token, for the operator's own import."""

    def still_valid() -> None:
        if token_hash is not None:
            engine.control.principal(token_hash)

    trees, stream = engine.trees, claim.session
    for _ in range(_ATTEMPTS):
        if claim.lineage:
            stream = await _stream_of_family(trees, claim)
        with trees.use(stream) as tree:
            if tree.users > limits.QUEUED_PER_SESSION:
                raise Unavailable(
                    f"This session is at its limit of {limits.QUEUED_PER_SESSION:,} requests at once."
                )
            async with tree.lock:
                if tree.ledger.root:
                    stream = tree.ledger.root
                    continue
                if tree.panel.stalls >= _STALLS and engine.folding.elsewhere:
                    raise Heavy
                # The append checks the cache. A large request reads first, as it is dear to judge twice.
                if not submission.is_large:
                    still_valid()
                    try:
                        return tree, await attempt_decision(engine, tree, claim, submission)
                    except Stale:
                        pass
                await engine.control.refresh()
                await engine.folding.catch_up(tree)
                if not tree.ledger.root:
                    still_valid()
                    with suppress(Stale):
                        return tree, await attempt_decision(engine, tree, claim, submission)
    raise Unavailable("This session is being changed too fast to decide on. Try again.")


async def _stream_of_family(trees: Trees, claim: Claim) -> str:
    """The tree of the nearest relative that has one, or else the eldest's own stream."""
    for session in (claim.session, *(id for id, _ in claim.lineage)):
        if root := await trees.root_of(session):
            return root
    return session


def _reply(entry: Entry, has_withheld: bool, masker: Masker) -> Json:
    event, content = entry.record.event, entry.content
    assert isinstance(event, Decided)
    reply = msgspec.to_builtins(answer_for(entry, has_withheld))
    if event.shown and event.verdict == "allow":
        if content is None:
            raise Unavailable("The rewritten payload is missing from the log.")
        reply[PAYLOAD_FIELD[event.kind]] = masker.unmask(content["released"])
    return reply
