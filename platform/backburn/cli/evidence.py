import asyncio
import re
from contextlib import aclosing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backburn.cli.options import Data, DatabaseUrl, operator, run_on, with_engine
from backburn.cli.terminal import progress_bar, show, tell
from backburn.core.errors import Invalid

if TYPE_CHECKING:
    from backburn.audit.checking import Report
    from backburn.deploy.notes import Verifier
    from backburn.engine.engine import Engine

SavedCheckpoint = Annotated[
    Path | None,
    typer.Option("--checkpoint", metavar="FILE", help="A checkpoint that you saved earlier."),
]


def read_checkpoint(path: Path | None) -> str | None:
    from backburn.deploy.notes import tidied
    from backburn.files.text_files import read_text

    return tidied(read_text(path)) if path else None


def _read_key(given: str) -> "Verifier":
    from backburn.deploy.notes import Verifier
    from backburn.files.text_files import read_text

    try:
        return Verifier.parse(
            given if re.search(r"\+[0-9a-f]{8}\+", given) else read_text(Path(given))
        )
    except ValueError as error:
        raise Invalid(f"--key: {error}.") from None


def verify(
    bundle: Annotated[
        Path | None, typer.Argument(help="A bundle to check offline. By default, the database.")
    ] = None,
    key: Annotated[
        str | None,
        typer.Option(
            "--key", metavar="KEY", help="What `backburn key` printed, or a file that holds it."
        ),
    ] = None,
    checkpoint: SavedCheckpoint = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Recompute every hash, and check every signature. Exits 1 on any mismatch."""
    verifier, saved = None if key is None else _read_key(key), read_checkpoint(checkpoint)
    if bundle:
        report = _verify_bundle(bundle, verifier, saved)
    else:
        report = _verify_database(data, database_url, verifier, saved)
    if report.problem:
        show(f"Verification FAILED. {report.problem}")
        raise typer.Exit(1)
    show("\n".join(["Verified.", *report.summary]))


def _verify_bundle(path: Path, key: "Verifier | None", saved: str | None) -> "Report":
    from backburn.audit.bundle.checking import verify_bundle

    try:
        with path.open("rb") as file, progress_bar("Verifying") as progress:
            return verify_bundle(file, key, saved, lambda done: progress(done, path.stat().st_size))
    except OSError as error:
        raise Invalid(f"{path}: {error.strerror}.") from None


def _verify_database(
    data: Path | None, url: str | None, key: "Verifier | None", saved: str | None
) -> "Report":
    from backburn.audit.verification import record_report, verify_database
    from backburn.deploy.deployment import open_deployment
    from backburn.deploy.keys import load_keys
    from backburn.log.database import Database
    from backburn.log.migrate import migrate

    async def check() -> "Report":
        # Not through the engine, which would trust the control stream before it was checked.
        async with aclosing(Database(deployment.conninfo)) as database:
            await migrate(database)
            with progress_bar("Verifying") as progress:
                return await verify_database(database, verifier, deployment.data, saved, progress)

    with open_deployment(data, url, must_exist=not (key and url)) as deployment:
        verifier = key or load_keys(deployment.data, create=False).signer.verifier
        report = asyncio.run(check())
        # A wrong --key or --checkpoint says nothing about the log, and a damaged log may take no event.
        if not (report.problem and (key or saved) and not report.events):
            with suppress(Exception):
                run_on(deployment, lambda engine: record_report(engine, operator(), report))
    return report


def checkpoint(
    fork: Annotated[
        bool,
        typer.Option("--fork", help="After restoring a backup: go on signing under a new origin."),
    ] = False,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Print the latest signed checkpoint. Keep it somewhere that this server cannot change."""
    from backburn.audit import checkpoints
    from backburn.audit.checkpoints import CheckpointSigner

    if fork:
        latest = with_engine(data, database_url, lambda e: checkpoints.fork(e, operator()))
        tell("The fork is in the log. Checkpoints saved since the backup will no longer verify.")
    else:
        latest = with_engine(data, database_url, lambda e: CheckpointSigner(e).sign_all())
    typer.echo(latest.note.encode(), nl=False)


def key(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Print the public key that verifies checkpoints and bundles."""

    async def read(engine: "Engine") -> str:
        return engine.keys.verifier_key

    print(with_engine(data, database_url, read, may_create=True))
