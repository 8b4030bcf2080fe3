"""Run the benchmarks: python -m tests.benchmarks [NAME...]"""

import argparse
import importlib
import os
import platform
import tempfile
from pathlib import Path

import psycopg

from backburn.cli.serve import allow_many_connections
from backburn.deploy.deployment import open_deployment
from tests.benchmarks import peer
from tests.benchmarks.bench import Bench, environment_with

NAMES = [
    "deciding",
    "scale",
    "interference",
    "pages",
    "evidence",
    "policies",
    "integrations",
    "confinement",
    "defence",
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; by default all"
    )
    parser.add_argument(
        "--no-peer", action="store_true", help="leave Omnigent and sandbox-runtime out"
    )
    parser.add_argument("--peer-python", default="python3.12", help="Omnigent needs 3.12 or newer")
    parser.add_argument("--peer-venv", type=Path, default=Path(".benchmarks/omnigent"))
    parser.add_argument("--scale", type=float, default=1, help="below 1 for a quick look")
    parser.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the large log here, and reuse it"
    )
    options = parser.parse_args()
    allow_many_connections()
    names = options.names or NAMES
    with_peer = "deciding" in names and not options.no_peer
    if with_peer:
        environment_with(peer.REQUIREMENT, options.peer_venv, options.peer_python)
    with (
        tempfile.TemporaryDirectory() as scratch,
        open_deployment(options.keep or Path(scratch), None) as deployment,
    ):
        with psycopg.connect(deployment.conninfo) as connection:
            postgres = connection.info.parameter_status("server_version").split()[0]
        print(
            f"{os.cpu_count()} cores, Python {platform.python_version()}, Postgres {postgres}, fsync on"
        )
        bench = Bench(
            deployment.conninfo,
            deployment.data,
            options.peer_venv if with_peer else None,
            options.scale,
            with_peers=not options.no_peer,
        )
        for name in names:
            print(f"\n{name}", flush=True)
            importlib.import_module(f"tests.benchmarks.{name}").run(bench)


if __name__ == "__main__":
    main()
