"""The Git repositories that a command may push from, as the API's `checkouts` describes them.

Git itself is asked, since its settings come from many files. None of these commands reads the index
or the network, so none starts a program that a repository's settings name.
"""

from __future__ import annotations

import os
import re
import subprocess
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from backburn.client.hooks import Event

# Not the PATH, which a project's own settings can change for a hook.
_GIT_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/run/current-system/sw/bin")
_FOLDER_ARGUMENTS = ("workdir", "dir_path", "directory", "cwd")
_MOVE = r"""(?<![\w-])(cd|pushd|-C)[ \t]+(?:"([^"\n]+)"|'([^'\n]+)'|([^\s;&|()"']+))"""
_MOST_FOLDERS, _MOST_NAMES, _LONGEST_NAME, _LONGEST_PATH = 8, 64, 256, 2048  # the server's limits
_SECONDS = 3
_NO_FETCHING = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}  # as a partial clone might
_FALSE = ("false", "no", "off", "0", "")
_PLAIN_MODES = ("simple", "current", "nothing", "upstream", "tracking")


def describe(script: str, arguments: Event, cwd: str) -> tuple[Event, ...]:
    programs = (os.path.join(folder, "git") for folder in _GIT_FOLDERS)
    program = next(filter(os.path.isfile, programs), None)
    if not (program and re.search(r"\bgit\b|\bgh ", script)):
        return ()
    words = set(re.split(r"""[\s:;&|()"'+]+""", script))
    deadline, found = time.monotonic() + _SECONDS, []
    for folder in _folders(script, arguments):
        path = os.path.join(cwd, os.path.expanduser(folder))
        try:
            checkout = _checkout(_Git(program, path, deadline), words)
        except (OSError, ValueError, subprocess.SubprocessError):
            checkout = {"remotes": {}}  # with none, no push from there is taken on trust
        found.append(checkout | {"folder": folder})
    return tuple(found)


def _folders(script: str, arguments: Event) -> list[str]:
    """A guess, from `cwd`. The server takes nothing on trust in a folder that is missed."""
    given = (arguments.get(name) for name in _FOLDER_ARGUMENTS)
    here = next((each for each in given if each and isinstance(each, str)), ".")
    folders = [here]
    for verb, *spellings in re.findall(_MOVE, script)[:_MOST_NAMES]:
        path = re.sub(r"^\$(?:HOME\b|\{HOME\})", "~", "".join(spellings))
        folders.append(path if path.startswith("~") else os.path.join(here, path))
        here = here if verb == "-C" else folders[-1]
    plain = (os.path.normpath(each) for each in folders if each.isprintable())
    short = [each for each in dict.fromkeys(plain) if len(each) < _LONGEST_PATH]
    return short[:_MOST_FOLDERS] or ["."]


class _Git:
    def __init__(self, program: str, folder: str, deadline: float) -> None:
        self.folder, self._program, self._deadline = folder, program, deadline

    def lines(self, *arguments: str, separator: str = "\n") -> list[str]:
        done = subprocess.run(
            [self._program, "-C", self.folder, *arguments],
            env=os.environ | _NO_FETCHING | {"LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=self._deadline - time.monotonic(),
            check=True,
        )
        return done.stdout.decode().split(separator)[:-1]


def _checkout(git: _Git, words: set[str]) -> Event:
    top, common = git.lines("rev-parse", "--show-toplevel", "--git-common-dir")
    common = os.path.realpath(os.path.join(git.folder, common))
    main = os.path.dirname(common) if os.path.basename(common) == ".git" else top
    pairs = (line.partition("\n") for line in git.lines("config", "--list", "-z", separator="\0"))
    settings = {key: value if has_value else "true" for key, has_value, value in pairs}
    branch, branches, tags, defaults = _refs(git, words)
    remotes = _remotes(git, defaults)
    choices = (f"branch.{branch}.pushremote", "remote.pushdefault", f"branch.{branch}.remote")
    usual = next(iter(remotes)) if len(remotes) == 1 else "origin"
    push_remote = next(filter(None, map(settings.get, choices)), usual)
    checkout = {
        "branch": branch,
        "remotes": remotes,
        "roots": [_as_spelt(root, git.folder) for root in dict.fromkeys((top, main))],
        "push_remote": push_remote if push_remote in remotes else "",
        "branches": branches,
        "tags": tags,
        "pushes_more": _pushes_more(settings),
    }
    upstreams = {}
    if settings.get("push.default") in ("upstream", "tracking"):
        upstreams = {name: settings.get(f"branch.{name}.merge", name) for name in branches}
        checkout["upstreams"] = upstreams
    names = [*branches, *tags, *remotes, *defaults.values(), *upstreams.values()]
    is_vast = max(len(branches), len(tags), len(remotes)) > _MOST_NAMES
    if is_vast or len(top + main) > _LONGEST_PATH or any(len(n) > _LONGEST_NAME for n in names):
        raise ValueError("more than the server takes")
    return checkout


def _refs(git: _Git, words: set[str]) -> tuple[str, list[str], list[str], dict[str, str]]:
    """The current branch; with it, the branches among `words`; those tags; each remote's default."""
    branches: list[str] = []
    tags: list[str] = []
    current, defaults = "", {}
    places = ("refs/heads", "refs/tags", "refs/remotes/*/HEAD")
    for line in git.lines("for-each-ref", "--format=%(HEAD)%(refname) %(symref)", *places):
        ref, _, target = line[1:].partition(" ")
        _, kind, name = ref.split("/", 2)
        if kind == "remotes":
            remote = name.removesuffix("/HEAD")
            defaults[remote] = target.removeprefix(f"refs/remotes/{remote}/")
        elif target and kind == "heads" and name in words:
            raise ValueError("it would be pushed under the name of the branch that it points to")
        elif line[0] == "*" or name in words:
            (branches if kind == "heads" else tags).append(name)
            current = name if line[0] == "*" else current
    return current, branches, tags, defaults


def _remotes(git: _Git, defaults: dict[str, str]) -> dict[str, Event]:
    urls: dict[str, list[str]] = {}
    for line in git.lines("remote", "--verbose"):
        name, _, url = line.partition("\t")
        if url.endswith(" (push)"):
            without_login = re.sub(r"(?<=://)[^/]*@", "", url.removesuffix(" (push)"), count=1)
            urls.setdefault(name, []).append(without_login)
    return {
        name: {
            "url": found[0] if len(found) == 1 and len(found[0]) <= _LONGEST_PATH else "",
            "default_branch": defaults.get(name, ""),
        }
        for name, found in urls.items()
    }


def _pushes_more(settings: dict[str, str]) -> bool:
    if settings.get("push.default", "simple") not in _PLAIN_MODES:
        return True
    if settings.get("push.recursesubmodules", "no").lower() not in (*_FALSE, "check"):
        return True
    adding = re.compile(r"remote\..+\.(?:push|mirror)|push\.(?:followtags|pushoption)")
    return any(adding.fullmatch(key) and settings[key].lower() not in _FALSE for key in settings)


def _as_spelt(root: str, folder: str) -> str:
    """Git resolves links, and the server compares this with a workspace that may be reached by one."""
    folder = os.path.abspath(folder)
    while os.path.realpath(folder) != root:
        if folder == os.path.dirname(folder):
            return root
        folder = os.path.dirname(folder)
    return folder
