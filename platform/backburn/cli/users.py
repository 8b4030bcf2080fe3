import os
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from backburn.cli.options import Data, DatabaseUrl, operator, with_engine
from backburn.cli.terminal import tell
from backburn.cli.tokens import Roles
from backburn.client.protocol import DEFAULT_URL
from backburn.core.access import parse_roles

if TYPE_CHECKING:
    from backburn.engine.engine import Engine

app = typer.Typer(help="Manage the people who sign in to the dashboard.", no_args_is_help=True)


async def _print_link(engine: "Engine", name: str) -> None:
    from backburn.deploy.server_settings import load_settings
    from backburn.engine.accounts.signing_in import as_invitation, link_for

    url = os.environ.get("BACKBURN_URL", DEFAULT_URL).rstrip("/")
    site = load_settings(engine.data).public_url or url
    path = await link_for(engine, operator(), name)
    tell(f"This link signs {name} in once, within 24 hours, to choose a password:")
    print(site + as_invitation(path))


@app.command()
def add(
    name: str,
    roles: Roles,
    password_stdin: Annotated[
        bool, typer.Option("--password-stdin", help="Read a password from standard input.")
    ] = False,
    data: Data = None,
    database_url: DatabaseUrl = None,
) -> None:
    """Add a person. With no password, print a link with which they choose one."""
    from backburn.engine.accounts.people import add_person

    held = parse_roles(roles)
    password = sys.stdin.readline().lstrip("\ufeff").rstrip("\r\n") if password_stdin else None

    async def work(engine: "Engine") -> None:
        await add_person(engine, operator(), name, held, password)
        tell(f"Added {name}.")
        if password is None:
            await _print_link(engine, name)

    with_engine(data, database_url, work, may_create=True)


@app.command()
def link(name: str, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Print a one-time sign-in link, for someone who has lost their password."""
    with_engine(data, database_url, lambda engine: _print_link(engine, name))


@app.command("list")
def list_people(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """List people and their roles."""

    async def show(engine: "Engine") -> None:
        for person in engine.control.state.people.values():
            if not person.removed:
                print(f"{','.join(person.principal.roles):<26}  {person.principal.name}")

    with_engine(data, database_url, show)


@app.command()
def remove(name: str, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Remove a person, and end their sign-ins, tokens, grants and uncollected approvals."""
    from backburn.engine.accounts.people import remove_person

    with_engine(data, database_url, lambda engine: remove_person(engine, operator(), name))
    tell(f"Removed {name}.")
