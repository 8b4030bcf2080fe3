"""Where the `backburn` command starts."""

import gc
import sys


def main() -> None:
    # `run` comes before every command of an engineer's day, so it imports none of the others.
    if sys.argv[1:2] == ["run"]:
        gc.disable()  # imports make nothing to collect
        from backburn.client.confinement.command import run

        gc.freeze()
        gc.enable()
        sys.exit(run(sys.argv[2:]))
    from backburn.cli.app import run_command

    run_command()
