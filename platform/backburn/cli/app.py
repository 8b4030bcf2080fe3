"""Every command, put together."""

import signal
import sys
from typing import Annotated

import typer

from backburn.cli import (
    backups,
    evidence,
    export,
    integrations,
    maintenance,
    policy,
    serve,
    tokens,
    users,
)
from backburn.cli.demo.command import demo
from backburn.cli.terminal import tell
from backburn.core.errors import Refusal
from backburn.deploy.garbage import collect_garbage_rarely

# Typer's own tracebacks would print local variables, and with them keys and content.
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command()(serve.serve)
app.command()(integrations.connect)
app.command()(integrations.mcp)
app.command("import")(maintenance.import_history)
for command in (
    export.export,
    evidence.verify,
    evidence.checkpoint,
    evidence.key,
    maintenance.erase,
    maintenance.rebuild,
    maintenance.migrate,
    backups.backup,
    backups.restore,
):
    app.command()(command)
app.add_typer(policy.app, name="policy")
app.add_typer(tokens.app, name="token")
app.add_typer(users.app, name="user")


@app.command("run")
def _listed_only() -> None:
    """Run a command confined, and judge what it really does: backburn run -- COMMAND..."""
    # `main` starts it without coming here.


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("backburn"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Audit and enforcement for AI agents."""


def run_command() -> None:
    # Leave through `finally` blocks, so that a private Postgres is stopped.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    collect_garbage_rarely()
    try:
        app(prog_name="backburn")
    except Refusal as refusal:
        tell(f"Error: {refusal}")
        sys.exit(1)
