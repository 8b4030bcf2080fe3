"""A script that runs a command in the sandbox alone, with no server and no way out."""

import asyncio
import json
import os
import signal
import sys
import tempfile
from pathlib import Path

from backburn.client.confinement.plan import CannotConfine, Plan
from backburn.client.confinement.sandbox import open_sandbox


async def main(additions, command):
    with tempfile.TemporaryDirectory(prefix="backburn-run-") as scratch:
        plan = Plan(command, Path.cwd(), Path.home(), Path(scratch), dict(os.environ))
        plan.files = {
            Path(name): text.encode() for name, text in additions.pop("files", {}).items()
        }
        plan.mounts = {Path(at): Path(folder) for at, folder in additions.pop("mounts", {}).items()}
        for field, paths in additions.items():
            setattr(plan, field, list(map(Path, paths)))
        try:
            async with open_sandbox(
                plan, None, lambda line: print(line, file=sys.stderr)
            ) as sandbox:
                sandbox.on_stop = lambda: os.kill(os.getpid(), signal.SIGSTOP)
                await sandbox.start()
                return await sandbox.wait()
        except CannotConfine as error:
            print(error, file=sys.stderr)
            return 125


if __name__ == "__main__":
    sys.exit(asyncio.run(main(json.loads(sys.argv[1]), sys.argv[2:])))
