"""Importing coding clients' transcripts as history, so that a policy can be backtested on it."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from backburn.analysis.intake import admit
from backburn.core.errors import Conflict, Refusal
from backburn.engine.accounts.tokens import checked_name
from backburn.engine.decisions import record
from backburn.engine.engine import Engine
from backburn.importers.transcripts.files import Recorded, read_transcripts


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    problems: list[str] = field(default_factory=list)


async def import_transcripts(engine: Engine, agent: str | None, paths: list[Path]) -> Imported:
    """With no `agent`, each transcript goes under the name of the client that wrote it."""
    done, agent = Imported(), None if agent is None else checked_name(agent)
    for request in read_transcripts(paths, done.problems):
        try:
            if await _add(engine, agent or request.client, request):
                done.added += 1
            else:
                done.known += 1
        except Refusal as refusal:
            if refusal.status >= 500:
                raise
            done.problems.append(f"{request.where}: {refusal}")
    return done


async def _add(engine: Engine, agent: str, request: Recorded) -> bool:
    """Whether the request is new."""
    submission, _ = admit(request.body, agent, engine.keys.digest)
    submission = replace(submission, event=replace(submission.event, imported=True))
    try:
        _, entry = await record(engine, submission, None, at=request.at)
    except Conflict:  # its id is in the log, from a release that read the entry differently
        return False
    return entry.parsed is not None  # one read back from the log is not parsed
