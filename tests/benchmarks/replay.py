"""Recorded sessions, put to the real decider as one user who approves every ask."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field

from msgspec.structs import replace

from backburn.analysis.intake import admit
from backburn.core.bodies import CallBody
from backburn.core.errors import Refusal
from backburn.core.records import Entry
from backburn.importers.transcripts.files import read_transcripts
from backburn.policyset.rehearsal import Rehearsal
from backburn.policyset.runner import PolicyRunner


@dataclass(frozen=True)
class Hold:
    where: str
    entry: Entry


@dataclass
class Tally:
    calls: int = 0
    sessions: list[int] = field(default_factory=list)
    """The number of holds in each session tree that made a call or was held."""
    holds: list[Hold] = field(default_factory=list)

    def __add__(self, other):
        return Tally(
            self.calls + other.calls, self.sessions + other.sessions, self.holds + other.holds
        )


def requests_in(path, problems):
    """Each request of each session once, in order of time, and never ahead of an earlier line."""
    timed, seen, latest = [], set(), {}
    for request in read_transcripts([path], problems):
        at = latest[request.file] = max(request.at, latest.get(request.file, request.at))
        key = (request.body.session, request.body.kind, _id_of(request.body))
        if key not in seen:
            seen.add(key)
            timed.append((at, request))
    return sorted(timed, key=lambda each: each[0])


async def replay(requests, policies, workers, *, confined, remember):
    """A resumed or forked session starts with a copy of another. That is replayed, and not counted."""
    rehearsal = Rehearsal(policies, lambda: PolicyRunner(workers, _digest))
    tally, by_session, seen, problems = Tally(), Counter(), set(), []
    for now, request in requests:
        body = replace(request.body, user="user", confined=confined)
        try:
            submission, _ = admit(body, request.client, _digest)
            entry = await rehearsal.submit(submission, now)
        except (Refusal, OverflowError) as error:  # as from a date at the calendar's end
            problems.append(f"{request.where}: {error}")
            continue
        # Some models number their calls from 1 in each session, so an id alone is not enough.
        key = (body.kind, _id_of(body), _digest(repr(submission.content["payload"]).encode()))
        if key not in seen:
            seen.add(key)
            if isinstance(body, CallBody):
                tally.calls += 1
                by_session.setdefault(entry.record.stream, 0)
            if entry.decision.verdict != "allow":
                tally.holds.append(Hold(request.where, entry))
                by_session[entry.record.stream] += 1
        if entry.decision.verdict == "ask":
            await rehearsal.approve(entry, now, remember="user" if remember else None)
            await rehearsal.submit(submission, now)
    tally.sessions = list(by_session.values())
    return tally, problems


def _id_of(body):
    return body.prompt_id if body.kind == "prompt" else body.call_id


def _digest(data):
    return hashlib.sha256(data).hexdigest()[:32]
