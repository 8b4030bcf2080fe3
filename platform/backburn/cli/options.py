"""What the server-side commands share."""

import asyncio
import getpass
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from backburn.core.access import Principal
from backburn.core.errors import Conflict

if TYPE_CHECKING:
    from backburn.deploy.deployment import Deployment
    from backburn.engine.engine import Engine

T = TypeVar("T")

Data = Annotated[
    Path | None,
    typer.Option(
        "--data",
        envvar="BACKBURN_DATA",
        metavar="DIR",
        help="The folder for keys and the private Postgres. By default, your user's data folder.",
    ),
]
DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        "--database-url",
        envvar="BACKBURN_DATABASE_URL",
        metavar="URL",
        help="A Postgres to use instead of the private one.",
    ),
]


def operator() -> Principal:
    """Whoever can open the data folder and the database is an admin already."""
    return Principal(f"cli:{getpass.getuser()}", ("admin",))


def run_on(deployment: "Deployment", work: Callable[["Engine"], Awaitable[T]]) -> T:
    from backburn.audit.checkpoints import CheckpointSigner
    from backburn.engine.opening import open_engine

    async def run() -> T:
        async with open_engine(deployment.data, deployment.conninfo) as engine:
            result = await work(engine)
            with suppress(Conflict):  # `checkpoint` and `verify` report a log that cannot be signed
                await CheckpointSigner(engine).sign_all()
            return result

    return asyncio.run(run())


def with_engine(
    data: Path | None,
    database_url: str | None,
    work: Callable[["Engine"], Awaitable[T]],
    *,
    may_create: bool = False,
) -> T:
    from backburn.deploy.deployment import open_deployment

    with open_deployment(data, database_url, must_exist=not may_create) as deployment:
        return run_on(deployment, work)
