from functools import partial
from typing import Annotated, get_args

import typer

from backburn.cli.options import Data, DatabaseUrl, operator, with_engine
from backburn.cli.terminal import tell
from backburn.core.access import parse_roles
from backburn.core.events import Role

app = typer.Typer(help="Create, list and revoke bearer tokens.", no_args_is_help=True)

Roles = Annotated[
    list[str],
    typer.Option(
        "--role", metavar="ROLE", help=f"One of {', '.join(get_args(Role))}. Repeat it for several."
    ),
]


@app.command()
def create(name: str, roles: Roles, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Print a new token. It is shown once; only its hash is stored."""
    from backburn.engine.accounts.tokens import create_token

    create = partial(create_token, admin=operator(), name=name, roles=parse_roles(roles))
    print(with_engine(data, database_url, create, may_create=True))


@app.command("list")
def list_tokens(data: Data = None, database_url: DatabaseUrl = None) -> None:
    """List the live tokens: id, creation time, roles and name."""
    from backburn.engine.engine import Engine

    async def show(engine: Engine) -> None:
        for token in engine.control.state.tokens.values():
            roles, name = ",".join(token.principal.roles), token.principal.name
            print(f"{token.id}  {token.created_at:%Y-%m-%d %H:%M}Z  {roles:<10}  {name}")

    with_engine(data, database_url, show)


@app.command()
def revoke(name_or_id: str, data: Data = None, database_url: DatabaseUrl = None) -> None:
    """Revoke the token with this id, or every token with this name."""
    from backburn.engine.accounts.tokens import revoke_tokens

    count = with_engine(data, database_url, lambda e: revoke_tokens(e, operator(), name_or_id))
    tell(f"Revoked {count} token{'' if count == 1 else 's'}.")
