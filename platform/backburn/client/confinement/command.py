"""The command line of `backburn run`. It uses argparse, because Typer takes too long to import."""

import argparse
import gc
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from backburn.client.confinement.inside import is_confined
from backburn.client.confinement.plan import NOTHING_RAN, CannotConfine
from backburn.client.hooks.dialects import DIALECTS
from backburn.client.protocol import new_id


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(NOTHING_RAN, f"{self.format_usage()}Error: {message}\n")


def _parser() -> _Parser:
    parser = _Parser(
        prog="backburn run",
        usage="backburn run [--session ID] [--wait SECONDS] [--publish PORT] [--client NAME] -- COMMAND...",
        description="Run a command confined to this folder, with each request to the network judged.",
    )
    parser.add_argument(
        "--session", metavar="ID", help="the session to record in; by default a new one"
    )
    parser.add_argument(
        "--wait",
        metavar="SECONDS",
        type=float,
        default=45,
        help="how long a held request waits (45)",
    )
    parser.add_argument(
        "--publish",
        metavar="PORT",
        type=int,
        action="append",
        default=[],
        help="let this machine reach a server inside; may be repeated",
    )
    parser.add_argument(
        "--client",
        metavar="NAME",
        choices=list(DIALECTS),
        help=f"the coding client that the command wraps: {', '.join(DIALECTS)}",
    )
    parser.add_argument("command", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def run(arguments: list[str]) -> int:
    parser = _parser()
    options = parser.parse_args(arguments)
    command = options.command[1:] if options.command[:1] == ["--"] else options.command
    if not command:
        parser.error("Give a command, as in: backburn run -- claude")
    if options.session == "":
        parser.error("--session should not be empty.")
    if not options.wait >= 0:
        parser.error("--wait should be a number of seconds, 0 or more.")
    if not all(0 < port < 2**16 for port in options.publish):
        parser.error("--publish should be a port, from 1 to 65535.")
    if is_confined():
        return _run_in_place(command)
    try:
        return _run_confined(command, options)
    except CannotConfine as error:
        print(f"Error: {error}\nNothing was run.", file=sys.stderr)
        return NOTHING_RAN


def _run_confined(command: list[str], options: argparse.Namespace) -> int:
    if sys.platform != "linux":
        raise CannotConfine(
            "Confinement needs Linux. Run this in a Linux virtual machine or container, or use "
            "`backburn connect`, which judges an agent's calls without confining it."
        )
    _fill_closed_streams()
    gc.disable()  # imports make nothing to collect
    import asyncio

    from backburn.client.confinement.agents import ClientStart, client_start, server_for
    from backburn.client.confinement.gate import Gate
    from backburn.client.confinement.launch import launch

    gc.freeze()
    gc.enable()
    start = client_start(command)
    if options.client and not (start and start.client == options.client):
        start = ClientStart(options.client, command[1:])
    url, token = server_for(start.client if start else None)
    session = options.session or f"{Path(command[0]).name[:100]}-{new_id()}"
    try:
        gate = Gate(url, token, session, Path.cwd(), options.wait)
    except FileNotFoundError:
        raise CannotConfine("The current folder no longer exists.") from None
    except ValueError as error:
        raise CannotConfine(f"BACKBURN_URL is not an address: {error}") from None
    try:
        return asyncio.run(launch(command, start, gate, options.publish))
    finally:
        gate.tell_how_to_collect()


def _fill_closed_streams() -> None:
    """Otherwise the launcher's own sockets would take their numbers, and go inside as streams."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)


def _run_in_place(command: list[str]) -> int:
    """Inside another run, the command already has that run's sandbox, proxy and session tree."""
    print("Already confined: the outer run's workspace and options apply.", file=sys.stderr)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and exec keeps that
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"Error: {command[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126
