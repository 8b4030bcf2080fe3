"""Changing the active policies. Each version is an event in the control stream."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from backburn.core.access import Principal
from backburn.core.control import Control
from backburn.core.errors import Conflict, NotFound
from backburn.core.events import PoliciesActivated
from backburn.core.jsons import Json
from backburn.core.records import CONTROL_STREAM, Draft
from backburn.engine.engine import Engine
from backburn.engine.files.policy_file import PolicyFile, check_document, parse_policy_file
from backburn.log import read

DEFAULT_SOURCE = (
    "# No policy file has been given, so this is the shipped default.\nextends: [default]\n"
)


@dataclass(frozen=True)
class Version:
    number: int
    at: datetime
    by: str
    origin: str
    source: str
    document: Json


def _activation(
    file: PolicyFile, origin: Literal["default", "serve", "apply"], by: str
) -> list[Draft]:
    return [
        (
            PoliciesActivated(file.digest, origin, by),
            {"source": file.source, "document": file.document},
        )
    ]


async def serve_with(engine: Engine, file: PolicyFile | None, by: str) -> None:
    """Activate what a server starts with, unless that would undo a change made since its last start."""
    chosen = file or parse_policy_file(DEFAULT_SOURCE, "the default")

    def decide(control: Control) -> list[Draft]:
        if file:
            return [] if control.last_served == file.digest else _activation(file, "serve", by)
        active = control.policy_history.get(control.policy_set)
        # The default follows the release, until someone chooses otherwise.
        is_due = active is None or (
            active[1].origin == "default" and active[1].digest != chosen.digest
        )
        return _activation(chosen, "default", by) if is_due else []

    await engine.control.change(decide)


async def apply(
    engine: Engine, admin: Principal, file: PolicyFile, based_on: int | None = None
) -> int:
    """Activate a file on every server, and return its number. `based_on` guards against a lost edit."""
    admin.require("administer")

    def decide(control: Control) -> list[Draft]:
        if based_on not in (None, control.policy_set):
            raise Conflict(
                "Someone has activated another version since you began. Look at it, then try again."
            )
        return _activation(file, "apply", admin.name)

    await engine.control.change(decide)
    return engine.control.state.policy_set


async def roll_back(engine: Engine, admin: Principal, number: int) -> int:
    """Activate an earlier version again exactly as it was enforced, even if its packs have changed."""
    admin.require("administer")
    earlier = await version(engine, number)
    check_document(earlier.document)
    return await apply(engine, admin, PolicyFile(earlier.source, earlier.document))


async def version(engine: Engine, number: int) -> Version:
    known = engine.control.state.policy_history.get(number)
    entry = await read.entry(engine.database, CONTROL_STREAM, number) if known else None
    if not (known and entry and entry.content):
        raise NotFound("There is no such version of the policies.")
    return Version(
        number,
        known[0],
        known[1].by,
        known[1].origin,
        entry.content["source"],
        entry.content["document"],
    )
