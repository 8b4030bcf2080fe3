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
from tests.benchmarks import peer, recordings
from tests.benchmarks.bench import Bench, environment_with

NAMES = [
    "deciding",
    "scale",
    "interference",
    "pages",
    "evidence",
    "policies",
    "destinations",
    "suggestions",
    "integrations",
    "confinement",
    "defence",
    "recordings",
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
    group = parser.add_argument_group("recordings")
    group.add_argument(
        "--transcripts",
        action="extend",
        nargs="+",
        type=Path,
        metavar="FOLDER",
        help="Claude Code's transcripts or Codex's rollouts, a folder for each user",
    )
    recordings.add_options(group)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in NAMES]:
        parser.error(f"there is no benchmark {unknown[0]!r}. Choose from {', '.join(NAMES)}.")
    if "recordings" in options.names and not options.transcripts:
        parser.error(recordings.NO_TRANSCRIPTS)
    names = options.names or NAMES
    # It comes first, so that a mistyped folder is found at once.
    if options.transcripts or "recordings" in names:
        print("recordings", flush=True)
        if options.transcripts:
            recordings.run(options.transcripts, options)
        else:
            print(recordings.NO_TRANSCRIPTS, end="\n\n")
    if options.names or not options.transcripts:
        run_on_postgres([name for name in names if name != "recordings"], options)


def run_on_postgres(names, options):
    if not names:
        return
    allow_many_connections()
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
