"""Importing Claude Code transcripts as history, so that a policy can be backtested on it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from backburn.core import jsons
from backburn.core.errors import Invalid, Refusal
from backburn.core.jsons import Json
from backburn.engine.accounts.tokens import checked_name
from backburn.engine.deciding.decide import settle
from backburn.engine.deciding.requests import Body, CallBody, PromptBody, ResultBody, admit
from backburn.engine.engine import Engine


@dataclass
class Imported:
    added: int = 0
    known: int = 0
    problems: list[str] = field(default_factory=list)


async def import_transcripts(engine: Engine, agent: str, paths: list[Path]) -> Imported:
    done, agent = Imported(), checked_name(agent)
    for path in paths:
        if not path.exists():
            raise Invalid(f"{path}: no such file or folder.")
        # A session's file sorts before its folder of sub-agents.
        for file in (
            sorted(path.rglob("*.jsonl"), key=lambda each: len(each.parts))
            if path.is_dir()
            else [path]
        ):
            await _import_file(engine, agent, file, done)
    return done


async def _import_file(engine: Engine, agent: str, file: Path, done: Imported) -> None:
    tools: dict[str, str] = {}
    with file.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                for body, at in _requests(jsons.parse(line), tools) if line.strip() else ():
                    claim, submission, _ = admit(body, agent, engine.keys)
                    _, entry = await settle(
                        engine, None, claim, replace(submission, imported_at=at)
                    )
                    is_new = entry.parsed is not None  # one read back from the log is not parsed
                    done.added, done.known = done.added + is_new, done.known + (not is_new)
            except Refusal as refusal:
                if refusal.status >= 500:
                    raise
                done.problems.append(f"{file}:{number}: {refusal}")
            except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
                done.problems.append(
                    f"{file}:{number}: this is not a transcript entry ({type(error).__name__}: {error})."
                )


def _requests(entry: Json, tools: dict[str, str]) -> Iterator[tuple[Body, datetime]]:
    if entry.get("type") not in ("user", "assistant"):
        return
    at = datetime.fromisoformat(entry["timestamp"])
    at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    # Under its own name, so that it never mixes with what a hook recorded of the same session.
    root = f"imported/{entry['sessionId']}"
    names = (
        {"session": f"{root}/{entry.get('agentId', 'sub-agent')}", "parent": root}
        if entry.get("isSidechain")
        else {"session": root}
    )

    def body(shape: type[Body], **fields: Any) -> tuple[Body, datetime]:
        return msgspec.convert(names | fields, shape), at

    content = entry["message"]["content"]
    for index, block in enumerate(
        [{"type": "text", "text": content}] if isinstance(content, str) else content
    ):
        if block["type"] == "tool_use":
            tools[block["id"]] = block["name"]
            yield body(
                CallBody,
                call_id=block["id"],
                tool=block["name"],
                arguments=block["input"],
                workspace=entry.get("cwd", ""),
            )
        elif block["type"] == "tool_result":
            call_id, failed = block["tool_use_id"], bool(block.get("is_error"))
            yield body(
                ResultBody,
                call_id=call_id,
                tool=tools.get(call_id, "unknown"),
                result=block.get("content"),
                is_error=failed,
            )
        elif block["type"] == "text" and entry["type"] == "user":
            is_typed = not (
                entry.get("isMeta")
                or entry.get("isCompactSummary")
                or block["text"].startswith("<")
            )
            yield body(
                PromptBody,
                text=block["text"],
                author="person" if is_typed else "model",
                prompt_id=f"{entry['uuid']}/{index}",
            )
