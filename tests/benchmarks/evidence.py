"""Exporting, verifying and backtesting a million decisions, each as a whole command."""

import json
import shutil
import subprocess
import sys
import time

import psutil

from tests.benchmarks.large_log import DOCUMENT, server_on_large_log


def measured(label, count, unit, *arguments):
    began = time.perf_counter()
    process = psutil.Popen(
        [sys.executable, "-m", "backburn", *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    # Sampled, because the kernel's own peak for a child begins at its parent's size.
    megabytes = 0
    while process.poll() is None:
        megabytes = max(megabytes, process.memory_info().rss / 1e6)
        time.sleep(0.05)
    seconds = time.perf_counter() - began
    assert process.returncode == 0, label
    print(
        f"  {label:<52} {seconds:6.1f} s  {count / seconds:8,.0f} {unit}/s  {megabytes:4.0f} MB",
        flush=True,
    )


def run(bench):
    server, output = server_on_large_log(bench), bench.scratch / "export"
    [(decisions, events)] = server.sql(
        "SELECT (SELECT count(*) FROM decisions), count(*) FROM positions"
    )
    print(f"  {decisions:,} decisions in {events:,} events")
    for options in ["csv", "jsonl", "jsonl --content", "ocsf", "bundle"]:
        measured(
            f"export {options}",
            decisions,
            "rows",
            "export",
            "-o",
            output,
            "--format",
            *options.split(),
            *server.where,
        )
    measured("verify a bundle", events, "events", "verify", output)
    measured("verify the database", events, "events", "verify", *server.where)
    measured("backup", events, "events", "backup", "-o", output, *server.where)
    restored = bench.folder()
    measured("restore", events, "events", "restore", output, "--data", restored)
    shutil.rmtree(restored)
    output.write_text(json.dumps(DOCUMENT))
    measured(
        "backtest the risk policy", events, "events", "policy", "backtest", output, *server.where
    )
    output.unlink()
