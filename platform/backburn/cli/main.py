"""Where the `backburn` command starts."""

import sys


def main() -> None:
    # `run` comes before every command of an engineer's day, so it imports none of the others.
    if sys.argv[1:2] == ["run"]:
        from backburn.client.confinement.command import run

        sys.exit(run(sys.argv[2:]))
    from backburn.cli.app import run_command

    run_command()
