"""Asking a tool which registry it uses when it has no setting.

That takes longer than a whole launch, so it waits for the first request that nothing else explains.
"""

import re
import subprocess
from collections.abc import Callable, Iterable

from backburn.client.confinement.programs import find_program
from backburn.client.confinement.services.registries import Registry
from backburn.client.confinement.services.settings import Settings

Default = Callable[[], Iterable[Registry]]
"""Asks a tool, and gives what it named. It blocks."""

_ANSWER_SECONDS = 15
_VARIABLES = {
    "COREPACK_ENABLE_NETWORK": "0",  # without these two, a tool may first download itself
    "GOTOOLCHAIN": "local",
    "PIP_CONFIG_FILE": "/dev/null",  # its answer serves for uv, which does not read pip's settings
    "COLUMNS": "1000",
}


def ask(settings: Settings, pattern: str, *commands: str) -> str:
    """The pattern's group in the first of these commands' output that has it, or else ""."""
    # Version managers need their folders. Any other variable could load the agent's code.
    variables = {
        name: value
        for name, value in settings.variables.items()
        if name.endswith(("HOME", "ROOT")) and not settings.names_untrusted(value)
    }
    variables |= _VARIABLES | {"PATH": settings.search_path}
    for name, *arguments in map(str.split, commands):
        if not (program := find_program(name, settings.plan)):
            continue
        try:
            printed = subprocess.run(
                [program, *arguments],
                env=variables,
                cwd="/",  # so that it reads none of the project's settings
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=_ANSWER_SECONDS,
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            continue
        if found := re.search(pattern, printed.decode(errors="replace")):
            return found[1]
    return ""
