"""Where the evidence stands: the latest checkpoint and verification, and recent exports."""

from dataclasses import dataclass

from backburn.audit.checkpoints import CheckpointSigner
from backburn.core.access import Principal
from backburn.core.errors import Conflict
from backburn.core.events import ExportFinished
from backburn.core.records import EXPORTS_STREAM, VERIFICATIONS_STREAM, Entry, Record
from backburn.deploy.notes import Checkpoint
from backburn.engine.engine import Engine
from backburn.log import read


@dataclass(frozen=True)
class Overview:
    checkpoint: Checkpoint | None
    signing_problem: str | None
    verification: Record | None
    exports: list[Entry]


async def recent_exports(engine: Engine, person: Principal, count: int) -> list[Entry]:
    """Newest first: each one's finish, or its start if it has none."""
    person.require("audit")
    entries = await read.latest(engine.database, EXPORTS_STREAM, 2 * count)
    finished = {
        e.record.event.export for e in entries if isinstance(e.record.event, ExportFinished)
    }
    return [entry for entry in entries if entry.record.version not in finished][:count]


async def overview(engine: Engine, person: Principal) -> Overview:
    exports, checkpoint, problem = await recent_exports(engine, person, 20), None, None
    try:
        checkpoint = await CheckpointSigner(engine).sign_all()
    except Conflict as conflict:
        problem = str(conflict)
    last = await read.latest(engine.database, VERIFICATIONS_STREAM, 1)
    return Overview(checkpoint, problem, last[0].record if last else None, exports)


async def latest_checkpoint(engine: Engine, person: Principal) -> Checkpoint:
    person.require("browse")
    return await CheckpointSigner(engine).sign_all()


def key_file(engine: Engine, person: Principal) -> str:
    person.require("browse")
    return engine.keys.verifier_key + "\n"
