"""Importing coding clients' transcripts as history, so that a policy can be backtested on it."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from backburn.analysis.intake import admit
from backburn.core import jsons
from backburn.core.errors import Conflict, Invalid, Refusal
from backburn.engine.accounts.tokens import checked_name
from backburn.engine.decisions import record
from backburn.engine.engine import Engine
from backburn.importers.transcripts.claude_code import ClaudeCodeReader
from backburn.importers.transcripts.codex import CodexReader
from backburn.importers.transcripts.reader import Dated, Reader

_READERS: list[type[Reader]] = [CodexReader, ClaudeCodeReader]


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    problems: list[str] = field(default_factory=list)


async def import_transcripts(engine: Engine, agent: str | None, paths: list[Path]) -> Imported:
    """With no `agent`, each transcript goes under the name of the client that wrote it."""
    done, agent = Imported(), None if agent is None else checked_name(agent)
    for file in [file for path in paths for file in _files_in(path)]:
        if reader := _reader_for(file):
            await _import_file(engine, agent or reader.client, file, reader, done)
        elif file.stat().st_size and "subagents" not in file.parts:  # which holds journals too
            done.problems.append(
                f"{file}: this is neither a Claude Code transcript nor a Codex rollout."
            )
    return done


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise Invalid(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    # A session's file comes before those of its sub-agents, which are deeper or named for a later time.
    files = sorted(path.rglob("*.jsonl"), key=lambda file: (len(file.parts), file))
    if not files:
        raise Invalid(f"{path} holds no transcripts: their names end in .jsonl.")
    return files


def _reader_for(file: Path) -> Reader | None:
    with file.open("rb") as lines:
        for line in lines:
            with suppress(Refusal):
                entry = jsons.parse(line)
                for reader in _READERS:
                    if isinstance(entry, dict) and reader.recognises(entry):
                        return reader()
    return None


async def _import_file(
    engine: Engine, agent: str, file: Path, reader: Reader, done: Imported
) -> None:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                for request in reader.requests(jsons.parse(line), number) if line.strip() else ():
                    if await _add(engine, agent, request):
                        done.added += 1
                    else:
                        done.known += 1
            except Refusal as refusal:
                if refusal.status >= 500:
                    raise
                done.problems.append(f"{file}:{number}: {refusal}")
            except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
                done.problems.append(
                    f"{file}:{number}: this is not a transcript entry ({type(error).__name__}: {error})."
                )


async def _add(engine: Engine, agent: str, request: Dated) -> bool:
    """Whether the request is new."""
    body, at = request
    submission, _ = admit(body, agent, engine.keys.digest)
    submission = replace(submission, event=replace(submission.event, imported=True))
    try:
        _, entry = await record(engine, submission, None, at=at)
    except Conflict:  # its id is in the log, from a release that read the entry differently
        return False
    return entry.parsed is not None  # one read back from the log is not parsed
