"""The process's own log, on standard error. It never holds content."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, WrappedLogger


def log_to_stderr() -> None:
    """Libraries' records take the same form. `logging` drops a line that a full disk refuses."""
    common = [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso")]
    renderer = (
        structlog.dev.ConsoleRenderer()
        if sys.stderr.isatty()
        else structlog.processors.JSONRenderer()
    )
    formatter = structlog.stdlib.ProcessorFormatter
    handler = logging.StreamHandler()
    handler.setFormatter(
        formatter(
            foreign_pre_chain=[*common, _first_line],  # type: ignore[list-item]
            processors=[formatter.remove_processors_meta, _without_messages, renderer],
        )
    )
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("backburn").setLevel(logging.INFO)
    structlog.configure(
        processors=[*common, formatter.wrap_for_formatter],  # type: ignore[list-item]
        logger_factory=lambda: logging.getLogger("backburn"),
    )


def _first_line(_: WrappedLogger, __: str, record: EventDict) -> EventDict:
    """Below it, asyncio prints the objects involved."""
    return {**record, "event": str(record["event"]).strip().partition("\n")[0]}


def _without_messages(_: WrappedLogger, __: str, record: EventDict) -> EventDict:
    """An exception's message can quote content, so only its type and place are logged."""
    given = record.pop("exc_info", None)
    if error := given[1] if isinstance(given, tuple) else given:
        frames = traceback.extract_tb(error.__traceback__)[-8:]
        record["error"] = type(error).__name__
        record["where"] = [f"{frame.filename}:{frame.lineno}" for frame in frames]
    return record
