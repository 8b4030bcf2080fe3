"""Several servers on one replicated Postgres, each with its own data folder and its own proxy."""

import shutil
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from tests.faults.postgres import ReplicatedPostgres, replicated_postgres
from tests.faults.proxy import Proxy
from tests.running import Server

ROLES = {"agent": "agent", "admin": "admin", "ana": "approver", "ben": "approver"}


@dataclass
class Rig:
    postgres: ReplicatedPostgres
    servers: list[Server]
    proxies: list[Proxy]
    tokens: dict[str, str]
    freezes: list = field(default_factory=list)
    """For each time that a server was frozen, its proxy's port and when that began and ended."""


def tokens_from(server):
    return {name: server.token(name, role) for name, role in ROLES.items()}


@contextmanager
def running_rig(folder, server_count, document):
    with ExitStack() as stack:
        postgres = stack.enter_context(replicated_postgres(folder))
        servers = [
            Server(folder / f"server-{number}", postgres.url, document)
            for number in range(server_count)
        ]
        for server in servers:
            stack.enter_context(_reserved(server.port))
            stack.callback(_end, server)
        tokens = tokens_from(servers[0])  # which makes the keys
        for server in servers[1:]:
            shutil.copytree(servers[0].data / "keys", server.data / "keys")
        with ThreadPoolExecutor() as threads:
            list(threads.map(Server.start, servers))
        proxies = [stack.enter_context(Proxy(server.port)) for server in servers]
        yield Rig(postgres, servers, proxies, tokens)


@contextmanager
def _reserved(port):
    """Keeps other programs from being given a server's port while the server is down."""
    with socket.socket() as holder:
        if sys.platform == "linux":  # elsewhere this would keep the server out too
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", port))
        yield


def _end(server):
    server.http.close()
    if hasattr(server, "process"):
        server.kill()
