"""The commands that run beside an agent. They read BACKBURN_URL and BACKBURN_TOKEN."""

import json
import shutil
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from backburn.cli.terminal import tell
from backburn.client.hooks.main import RELAY_TOKEN
from backburn.client.protocol import settings
from backburn.core.errors import Invalid


def _server() -> tuple[str, str]:
    from backburn.client.confinement import inside

    if inside.is_confined():  # a client gives its MCP servers few variables, or those for outside
        return inside.RELAY_URL, RELAY_TOKEN
    try:
        return settings()
    except ValueError as error:
        raise Invalid(str(error)) from None


def connect(
    client: Literal["claude-code", "codex", "gemini"],
    undo: Annotated[bool, typer.Option("--undo", help="Take the hook out again.")] = False,
    managed: Annotated[
        bool, typer.Option("--managed", help="Print settings for an administrator to install.")
    ] = False,
) -> None:
    """Add Backburn's hook to a coding client, and prove it with a call that must be denied."""
    from backburn.client.hooks import install
    from backburn.client.hooks.dialects import DIALECTS

    dialect = DIALECTS[client]
    try:
        if managed:
            files = " or ".join(f"{path} on {name}" for name, path in dialect.managed_files.items())
            tell(f"Merge this into {files}.")
            tell(
                "Install backburn-hook in /usr/local/bin. The agent must be unable to write either."
            )
            if dialect.managed_caveat:
                tell(dialect.managed_caveat)
            print(dialect.managed(install.hooks_for(client, portable=True)))
        elif undo:
            tell(f"The hook is no longer in {install.disconnect(client)}.")
        else:
            path = install.connect(client, *_server())
            tell(f"The server denied a test call, as it should. The hook is in {path}.")
            tell(dialect.after_install)
    except (install.InstallError, OSError) as error:
        raise Invalid(str(error)) from None


def mcp(
    command: Annotated[
        list[str] | None, typer.Argument(help="After --, the server's command.")
    ] = None,
    name: Annotated[str, typer.Option(help="Report its tools as mcp__NAME__TOOL.")] = "",
    config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Several servers, as JSON with `mcpServers`."),
    ] = None,
    session: Annotated[
        str | None,
        typer.Option(
            envvar="BACKBURN_SESSION", help="On stdio. Gateways that share it are gated as one."
        ),
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=1, max=65535, help="Serve Streamable HTTP at /mcp instead of stdio."),
    ] = None,
    host: str = "127.0.0.1",
    wait: Annotated[
        float,
        typer.Option(
            min=0, help="Seconds to wait for a person before answering that it is pending."
        ),
    ] = 45,
) -> None:
    """Run an MCP gateway in front of a server: backburn mcp -- COMMAND..."""
    import uvloop

    from backburn.client import Backburn
    from backburn.client.gateway import serving
    from backburn.client.gateway.upstreams import UpstreamError

    if bool(command) == bool(config):
        raise Invalid("Give either a server's command after --, or --config.")
    servers: dict[str, Any] = _servers_in(config) if config else {}
    if command:
        servers[name] = {"command": command[0], "args": command[1:]}
    for server in servers.values():
        if "url" not in server and not shutil.which(server["command"]):
            raise Invalid(f"There is no program {server['command']!r}.")
    try:
        uvloop.run(
            serving.over_http(servers, host, port, wait)
            if port
            else serving.on_stdio(servers, Backburn(*_server(), wait_for_approval=wait), session)
        )
    except UpstreamError as error:
        raise Invalid(str(error)) from None


def _servers_in(path: Path) -> dict[str, dict[str, Any]]:
    try:
        servers: dict[str, dict[str, Any]] = json.loads(path.read_bytes())["mcpServers"]
        for name, server in servers.items():
            if unknown := server.keys() - {"command", "args", "env", "url", "type"}:
                raise Invalid(
                    f"{path}: the server {name!r} has {min(unknown)!r}, which the gateway cannot honour."
                )
            if "__" in name or not server.keys() & {"command", "url"}:
                raise Invalid(
                    f"{path}: the server {name!r} needs a `command` or a `url`, and no __ in its name."
                )
    except (OSError, ValueError) as error:
        raise Invalid(f"{path}: {error}.") from None
    except (AttributeError, KeyError, TypeError):
        raise Invalid(
            f"{path} should be JSON with `mcpServers`, each with a `command` or a `url`."
        ) from None
    return servers
