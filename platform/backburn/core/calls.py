"""From a call to its conduct, whether its tool is a shell or names files and repositories itself."""

import re
import shlex
from functools import lru_cache

from backburn.core import paths
from backburn.core.conduct import Conduct
from backburn.core.json_paths import values_at
from backburn.core.policy import Request
from backburn.core.shell.analysis import conduct_of_script
from backburn.core.shell.syntax import UNKNOWN

_SHELL_TOOLS = set("bash shell run_shell_command exec_command shell_command local_shell".split())
_FOLDER_ARGUMENTS = ("workdir", "dir_path", "directory", "cwd")
_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$", re.M)
_LONG_SCRIPT = 4096

# Each policy asks about the same call in turn, so even a long script is kept until the next.
_of_short_script = lru_cache(maxsize=512)(conduct_of_script)
_of_long_script = lru_cache(maxsize=1)(conduct_of_script)


def is_shell(request: Request) -> bool:
    return bool(request.facts.shell) or request.tool.rpartition("__")[2].lower() in _SHELL_TOOLS


def conduct_of(request: Request) -> Conduct:
    """Read it, and do not change it: policies share it."""
    workspace = paths.normalised(request.workspace) if request.workspace else ""
    return (_of_shell_call if is_shell(request) else _of_other_call)(request, workspace)


def _of_shell_call(request: Request, workspace: str) -> Conduct:
    arguments, facts = request.payload, request.facts
    given = arguments.get(facts.shell) if facts.shell else None
    given = given or arguments.get("command") or arguments.get("cmd")
    is_argv = isinstance(given, list) and all(isinstance(word, str) for word in given)
    script = shlex.join(given) if is_argv else given if isinstance(given, str) else UNKNOWN
    folders = (arguments.get(name) for name in _FOLDER_ARGUMENTS)
    folder = next((each for each in folders if isinstance(each, str)), "")
    analyse = _of_short_script if len(script) < _LONG_SCRIPT else _of_long_script
    return analyse(script, folder, workspace, request.protected)


def _of_other_call(request: Request, workspace: str) -> Conduct:
    arguments, facts = request.payload, request.facts
    conduct = Conduct(workspace, request.protected)
    for value in (str(value) for path in facts.paths for value in values_at(arguments, path)):
        for path in _PATCHED_FILE.findall(value) or [value]:
            conduct.touch(path[:4096], changes=facts.effect != "read", reads=facts.effect == "read")
    if facts.effect == "destroy":
        conduct.traits.add("destroy")
    repository = arguments.get("repo")
    if facts.effect not in ("read", "fetch") and isinstance(repository, str):
        conduct.repositories.append(
            f"{arguments['owner']}/{repository}" if "owner" in arguments else repository
        )
        conduct.branches += [
            str(branch).removeprefix("refs/heads/") for branch in values_at(arguments, "branch")
        ]
    return conduct


def forget_scripts() -> None:
    _of_short_script.cache_clear()
    _of_long_script.cache_clear()
