"""Install the npm packages that the tests drive, with conda-forge's Node.js if the machine has none."""

import asyncio
import os
import shutil
import subprocess
import sys
from pathlib import Path

PREFIX = Path(sys.prefix, "node")
PATH = os.pathsep.join(
    [str(PREFIX / "node_modules/.bin"), str(PREFIX / "runtime/bin"), os.environ["PATH"]]
)
PACKAGES = [
    "@modelcontextprotocol/server-filesystem@2026.8.31",
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.4",
    "@google/gemini-cli@0.72.0",
]


async def fetch_node():
    import rattler

    packages = await rattler.solve(
        ["conda-forge"], ["nodejs 22.*"], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, PREFIX / "runtime", show_progress=False)


if __name__ == "__main__":
    PREFIX.mkdir(exist_ok=True)
    if not shutil.which("npm", path=PATH):
        asyncio.run(fetch_node())
    command = [
        shutil.which("npm", path=PATH),
        "install",
        "--no-audit",
        "--no-fund",
        "--ignore-scripts",
        "--loglevel=error",
        "--prefix",
        PREFIX,
        *PACKAGES,
    ]
    subprocess.run(command, env=os.environ | {"PATH": PATH}, check=True)
    # No package's scripts are run but this one, which links Claude Code's binary into place.
    link = [shutil.which("node", path=PATH), "node_modules/@anthropic-ai/claude-code/install.cjs"]
    subprocess.run(link, cwd=PREFIX, check=True)
