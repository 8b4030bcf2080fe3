"""Break servers, connections and Postgres under load, then check the log: python -m tests.faults"""

import argparse
import shutil
import signal
import sys
import tempfile
from functools import partial
from pathlib import Path

from tests.faults.kinds import KINDS
from tests.faults.run import run_faults


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--faults", type=int, default=20, help="how many to inject")
    parser.add_argument("--servers", type=int, default=3, choices=[2, 3])
    parser.add_argument(
        "--kinds",
        nargs="+",
        choices=KINDS,
        default=list(KINDS),
        metavar="KIND",
        help=f"any of {', '.join(KINDS)}; by default all",
    )
    options = parser.parse_args()
    if options.faults < 1:
        parser.error("--faults must be at least 1")
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)  # so that the rig is taken down
    folder, announce = Path(tempfile.mkdtemp(prefix="faults-")), partial(print, file=sys.stderr)
    announce(f"Seed {options.seed}. Logs are in {folder}, which is kept unless the run passes.")
    report = run_faults(
        folder, options.seed, options.faults, options.kinds, options.servers, announce
    )
    print(report)
    if report.problems:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
