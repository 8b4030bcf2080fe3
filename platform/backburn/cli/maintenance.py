import asyncio
from contextlib import aclosing
from pathlib import Path
from typing import Annotated

import typer

from backburn.cli.options import Data, DatabaseUrl, operator, with_engine
from backburn.cli.terminal import tell
from backburn.core.errors import Invalid


def rebuild(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Rebuild everything that is derived from the log. Safe while servers are running."""
    from backburn import subscriptions

    count = with_engine(data, database_url, lambda engine: subscriptions.rebuild(engine.database))
    tell(f"Rebuilt the read models from {count:,} events.")


def migrate(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Bring the database to this release's schema, for servers whose role may not. Needs no keys."""
    from backburn.deploy.deployment import open_deployment
    from backburn.log import migrate as migrations
    from backburn.log.database import Database, conninfo_for
    from backburn.log.schema import REVISION

    async def run(conninfo: str) -> str | None:
        async with aclosing(Database(conninfo)) as database:
            return await migrations.migrate(database)

    if database_url:
        before = asyncio.run(run(conninfo_for(database_url)))
    else:
        with open_deployment(data, None) as deployment:
            before = asyncio.run(run(deployment.conninfo))
    if before == REVISION:
        tell(f"The schema is at {REVISION} already.")
    else:
        tell(f"Migrated the schema from {before or 'nothing'} to {REVISION}.")


def erase(
    session: Annotated[
        str | None,
        typer.Option(metavar="ID", help="The session_id of any session in a session tree."),
    ] = None,
    user: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Every session tree that acted for this user."),
    ] = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Erase the content of sessions for good. Their envelopes stay."""
    from backburn.audit import erasure

    if bool(session) == bool(user):
        raise Invalid("Give either --session or --user.")
    action = erasure.erase_session if session else erasure.erase_user
    count = with_engine(data, database_url, lambda e: action(e, operator(), session or user or ""))
    tell(f"Erased the content of {count} session tree{'' if count == 1 else 's'}.")


def import_history(
    paths: Annotated[
        list[Path],
        typer.Argument(
            help="Transcripts, or folders such as ~/.claude/projects and ~/.codex/sessions."
        ),
    ],
    agent: Annotated[
        str | None, typer.Option(help="The agent to record them under, if not the client's name.")
    ] = None,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Import Claude Code or Codex transcripts to backtest policies on. Importing twice adds nothing."""
    from backburn.importers.transcripts import import_transcripts

    done = with_engine(
        data, database_url, lambda engine: import_transcripts(engine, agent, paths), may_create=True
    )
    for problem in done.problems:
        tell(problem)
    tell(
        f"Imported {done.added:,} requests; {done.known:,} were there already; "
        f"{len(done.problems):,} lines or files were left out."
    )
    raise typer.Exit(1 if done.problems else 0)
