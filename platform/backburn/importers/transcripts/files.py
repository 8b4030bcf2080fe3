"""Finding transcripts, and reading each as the requests that a hook would have sent."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from backburn.core import jsons
from backburn.core.bodies import Body
from backburn.core.errors import Invalid, Refusal
from backburn.importers.transcripts.claude_code import ClaudeCodeReader
from backburn.importers.transcripts.codex import CodexReader
from backburn.importers.transcripts.reader import Reader

_READERS: list[type[Reader]] = [CodexReader, ClaudeCodeReader]


@dataclass(frozen=True)
class Recorded:
    body: Body
    at: datetime
    client: str
    file: Path
    line: int

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}"


def read_transcripts(paths: list[Path], problems: list[str]) -> Iterator[Recorded]:
    """A file at a time, in the order of its lines. What cannot be read is added to `problems`."""
    for file in [file for path in paths for file in _files_in(path)]:
        if reader := _reader_for(file):
            yield from _read(file, reader, problems)
        elif file.stat().st_size and "subagents" not in file.parts:  # which holds journals too
            problems.append(
                f"{file}: this is neither a Claude Code transcript nor a Codex rollout."
            )


def _files_in(path: Path) -> list[Path]:
    if not path.exists():
        raise Invalid(f"{path}: no such file or folder.")
    if not path.is_dir():
        return [path]
    # A session's file comes before those of its sub-agents, which are deeper or named for a later time.
    files = sorted(
        filter(Path.is_file, path.rglob("*.jsonl")), key=lambda file: (len(file.parts), file)
    )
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


def _read(file: Path, reader: Reader, problems: list[str]) -> Iterator[Recorded]:
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                for body, at in reader.requests(jsons.parse(line), number) if line.strip() else ():
                    yield Recorded(body, at, reader.client, file, number)
            except Refusal as refusal:
                problems.append(f"{file}:{number}: {refusal}")
            except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
                problems.append(
                    f"{file}:{number}: this is not a transcript entry ({type(error).__name__}: {error})."
                )
