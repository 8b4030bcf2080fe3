"""The engineer's git settings: the workspace's remotes, and what git needs inside."""

import re
import subprocess
from pathlib import Path
from typing import NamedTuple

from backburn.client.confinement.messages import Origin
from backburn.client.confinement.programs import find_program
from backburn.client.confinement.services.addresses import parse_address, without_userinfo
from backburn.client.confinement.services.credentials import PLACEHOLDER
from backburn.client.confinement.services.settings import Settings

# The engineer's identity and habits. Helpers, signing keys and proxies would not work inside.
_CARRIED = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|safe\.directory"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|quotepath|commentchar|excludesfile|attributesfile)"
    r"|push\.(default|autosetupremote|followtags)|remote\.pushdefault|merge\.(ff|conflictstyle)"
    r"|(pull|fetch|rebase|rerere|branch|status|log|color|advice|alias|filter\.lfs)\..*"
    r"|diff\.(algorithm|renames)|url\..*\.(push)?insteadof"
)
_SECRET_LINE = re.compile(r"(?im)^[ \t]*(extraheader|helper|password|\w*token)[ \t]*=(.*\\\n)*.*$")


class Entry(NamedTuple):
    scope: str
    file: Path | None
    name: str
    value: str


class Repository(NamedTuple):
    origin: Origin
    """Its scheme is `ssh`, `http` or `https`."""
    path: str
    user: str = ""
    """The account that SSH signs in to."""

    def __str__(self) -> str:
        is_usual = (self.origin.scheme, self.origin.port) == ("ssh", 22)
        host = self.origin.host if is_usual else self.origin.authority
        return f"{host}/{self.path.strip('/').removesuffix('.git')}"


class Remote(NamedTuple):
    url: str
    takes_pushes: bool


class GitSettings:
    def __init__(self, settings: Settings) -> None:
        self.entries = _entries(settings)
        self.remotes: dict[Repository, Remote] = {}
        for name, url in self.matching(r"(remote|submodule)\..*\.url"):
            self._add(self._rewritten(url, "insteadof") or url, takes_pushes=False)
            if name.startswith("remote.") and not self.last(name.removesuffix("url") + "pushurl"):
                rewritten = self._rewritten(url, "pushinsteadof") or self._rewritten(
                    url, "insteadof"
                )
                self._add(rewritten or url, takes_pushes=True)
        for _, url in self.matching(r"remote\..*\.pushurl"):
            self._add(self._rewritten(url, "insteadof") or url, takes_pushes=True)
        for _, file in self.matching(r"http\.(.*\.)?sslcainfo"):
            settings.add_authority(file)
        self._show(settings)

    def matching(self, pattern: str) -> list[tuple[str, str]]:
        matches = re.compile(pattern).fullmatch
        return [(entry.name, entry.value) for entry in self.entries if matches(entry.name)]

    def last(self, name: str) -> str:
        return next((entry.value for entry in reversed(self.entries) if entry.name == name), "")

    def _add(self, url: str, *, takes_pushes: bool) -> None:
        repository = parse_repository(url)
        if repository and (takes_pushes or repository not in self.remotes):
            self.remotes[repository] = Remote(url, takes_pushes)

    def _rewritten(self, url: str, rule: str) -> str | None:
        rules = [pair for pair in self.matching(rf"url\..*\.{rule}") if url.startswith(pair[1])]
        if not rules:
            return None
        name, start = max(rules, key=lambda pair: len(pair[1]))
        return name.removeprefix("url.").removesuffix(f".{rule}") + url.removeprefix(start)

    def _show(self, settings: Settings) -> None:
        plan = settings.plan
        carried = [
            (entry.name, entry.value)
            for entry in self.entries
            if entry.scope in ("system", "global") and _CARRIED.fullmatch(entry.name)
        ]
        if self.last("push.default") in ("", "simple"):
            # A new branch cannot be given an upstream inside, and `git push` would want one.
            carried.append(("push.default", "current"))
        # When a remote asks who is there, git answers with the placeholder.
        helper = f"!printf 'username=backburn\\npassword={PLACEHOLDER}\\n' #"
        origins = {each.origin for each in self.remotes if each.origin.scheme != "ssh"}
        carried += [(f"credential.{origin}.helper", helper) for origin in sorted(origins)]
        plan.files[plan.home / ".gitconfig"] = without_userinfo(_write(carried)).encode(
            errors="surrogateescape"
        )
        plan.variables |= {
            "GIT_CONFIG_GLOBAL": str(plan.home / ".gitconfig"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
        }
        default = settings.folder("XDG_CONFIG_HOME", ".config") / "git"
        for name, file in (("excludesfile", "ignore"), ("attributesfile", "attributes")):
            named = [value for each, value in carried if each == f"core.{name}"]
            path = plan.home / named[-1].removeprefix("~/") if named else default / file
            if text := settings.read(path, lambda text: {"text": text}):
                plan.files[path] = text["text"].encode()
        # A repository's own settings may hold a token, as after a checkout in CI.
        for path in {
            entry.file for entry in self.entries if entry.scope != "global" and entry.file
        }:
            written = path.read_text(errors="surrogateescape")
            scrubbed = _SECRET_LINE.sub("", without_userinfo(written))
            if scrubbed != written:
                plan.files[path] = scrubbed.encode(errors="surrogateescape")


def parse_repository(url: str) -> Repository | None:
    if place := parse_address(url):
        return Repository(place.origin, place.path)
    found = re.fullmatch(
        r"(?:git\+)?ssh://(?:([^@/]+)@)?(\[[^]]+\]|[^:/]+)(?::(\d{1,5}))?(/.*)", url
    ) or re.fullmatch(r"(?:([^@/:]+)@)?(\[[^]]+\]|[^:/]+)():(?!//|:)(.+)", url)
    if not found:
        return None
    user, host, port, path = found.groups()
    origin = Origin("ssh", host.strip("[]").lower(), int(port or 22))
    return Repository(origin, re.sub("^/~", "~", path), user or "")


def _entries(settings: Settings) -> list[Entry]:
    """Every setting, less those in files that an agent could have written."""
    git, workspace = find_program("git", settings.plan), settings.plan.workspace
    if not git:
        return []
    try:
        listing = subprocess.run(
            [git, "config", "--list", "--null", "--show-scope", "--show-origin"],
            cwd=workspace,
            env=settings.variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=5,
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return []
    fields = listing.decode(errors="surrogateescape").split("\0")
    # Git gives paths from the top of the working tree.
    top = next(
        (each for each in (workspace, *workspace.parents) if (each / ".git").exists()), workspace
    )
    entries = []
    own_files: dict[str, Path] = {}
    is_trusted: dict[Path, bool] = {}
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        file = top / origin.removeprefix("file:") if origin.startswith("file:") else None
        # The first file of a scope is the repository's own, which cannot be changed inside.
        # The others are included by it.
        if file and file not in is_trusted:
            is_own = scope in ("local", "worktree") and own_files.setdefault(scope, file) == file
            # But an agent can make any other folder look like a bare repository.
            is_own = is_own and file.is_relative_to(top / ".git")
            is_trusted[file] = is_own or settings.is_trusted(file)
        name, has_value, value = setting.partition("\n")
        if not file or is_trusted[file]:
            entries.append(Entry(scope, file, name, value if has_value else "true"))
    return entries


def _write(entries: list[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'

    lines = []
    for name, value in entries:
        section, _, rest = name.partition(".")
        subsection, _, key = rest.rpartition(".")
        lines.append(f"[{section} {quoted(subsection)}]" if subsection else f"[{section}]")
        lines.append(f"\t{key} = {quoted(value)}")
    return "\n".join(lines) + "\n"
