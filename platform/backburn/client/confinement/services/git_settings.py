"""The engineer's git settings: the workspace's remotes, and what git needs inside."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from backburn.client.confinement.programs import find_program
from backburn.client.confinement.sandbox.git_config import format_settings
from backburn.client.confinement.sandbox.git_folders import inner_git_folders
from backburn.client.confinement.services.addresses import without_userinfo
from backburn.client.confinement.services.credentials import PLACEHOLDER
from backburn.client.confinement.services.repositories import (
    Remote,
    Repository,
    parse_repository,
    url_for_folder,
)
from backburn.client.confinement.services.settings import Settings

# The engineer's identity and habits. Helpers, signing keys and proxies would not work inside.
_CARRIED = re.compile(
    r"(user|author|committer)\.(name|email)|init\.defaultbranch|safe\.directory"
    r"|core\.(autocrlf|eol|safecrlf|whitespace|quotepath|commentchar|excludesfile|attributesfile)"
    r"|push\.(default|autosetupremote|followtags)|remote\.pushdefault|merge\.(ff|conflictstyle)"
    r"|(pull|fetch|rebase|rerere|branch|status|log|color|advice|alias|filter\.lfs)\..*"
    r"|diff\.(algorithm|renames)|url\..*\.(push)?insteadof"
)
_SECRET_LINE = re.compile(
    r"(?im)(?:^|(?<=\]))[ \t]*(extraheader|helper|password|\w*token)[ \t]*=(.*\\\n)*.*$"
)
_STORE = re.compile(r"""store --file[= ]["']?([^"']+)["']?""")
_MADE_INSIDE = (
    "An agent made this repository, so Backburn does not take its remotes to be yours. Check"
    " `git remote -v`, and then run `git config --unset backburn.madeInside`."
)


class Entry(NamedTuple):
    scope: str
    file: Path | None
    name: str
    value: str


class GitSettings:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.entries = [self._with_store_hidden(entry) for entry in _entries(settings)]
        self.remotes: dict[Repository, Remote] = {}
        self._folders: dict[str, str] = {}
        """For each remote that is a folder, by its URL as written, the one to use inside."""
        if self.matching(r"backburn\.madeinside"):
            print(_MADE_INSIDE, file=sys.stderr)
        else:
            self._add_remotes()
        for _, file in self.matching(r"http\.(.*\.)?sslcainfo"):
            settings.add_authority(file)
        self._show_global()
        self._show_repositories()

    def matching(self, pattern: str) -> list[tuple[str, str]]:
        matches = re.compile(pattern).fullmatch
        return [(entry.name, entry.value) for entry in self.entries if matches(entry.name)]

    def last(self, name: str) -> str:
        return next((entry.value for entry in reversed(self.entries) if entry.name == name), "")

    def remote_for(self, repository: Repository) -> Remote | None:
        """Over HTTP, forges take a path with or without `.git`, and some redirect to the other."""
        if repository.origin.scheme == "ssh":  # there they may be two folders
            return self.remotes.get(repository)
        bare = repository.path.removesuffix(".git")
        paths = (repository.path, bare, f"{bare}.git")
        found = (self.remotes.get(repository._replace(path=path)) for path in paths)
        return next(filter(None, found), None)

    def _with_store_hidden(self, entry: Entry) -> Entry:
        """A file of passwords may be in the workspace, as `.git/credentials` is."""
        found = _STORE.fullmatch(entry.value)
        if not (found and re.fullmatch(r"credential\.(.*\.)?helper", entry.name)):
            return entry
        settings = self._settings
        file = settings.top / re.sub("^~(?=/)", lambda _: str(settings.home), found[1])
        if settings.is_trusted(file) or file.resolve() != file or not file.is_file():
            return entry
        settings.plan.hidden.append(file)
        copy = settings.plan.scratch / f"credentials-{len(settings.plan.hidden)}"
        copy.write_bytes(file.read_bytes())
        return entry._replace(value=f"store --file='{copy}'")

    def _add_remotes(self) -> None:
        for name, url in self.matching(r"(remote|submodule)\..*\.url"):
            self._add(url, self._rewritten(url, "insteadof"), takes_pushes=False)
            if name.startswith("remote.") and not self.last(name.removesuffix("url") + "pushurl"):
                for_push = self._rewritten(url, "pushinsteadof")
                self._add(url, for_push or self._rewritten(url, "insteadof"), takes_pushes=True)
        for _, url in self.matching(r"remote\..*\.pushurl"):
            self._add(url, self._rewritten(url, "insteadof"), takes_pushes=True)

    def _add(self, written: str, rewritten: str | None, *, takes_pushes: bool) -> None:
        url = rewritten or written
        repository = parse_repository(url)
        if not repository and (folder := self._folder_outside(url)):
            url, self._folders[written] = str(folder), url_for_folder(folder)
            repository = parse_repository(self._folders[written])
        if repository and (takes_pushes or repository not in self.remotes):
            self.remotes[repository] = Remote(url, takes_pushes)

    def _folder_outside(self, url: str) -> Path | None:
        """None for one that an agent can write in: git reaches that inside, and must not run it outside."""
        settings = self._settings
        path = re.sub("^~(?=/)", lambda _: str(settings.home), url.removeprefix("file://"))
        # The workspace itself is no part of `../shop.git`.
        folder = Path(os.path.normpath(settings.top.resolve() / path))
        is_trusted = settings.is_trusted(folder) and settings.is_trusted(folder / ".git")
        return folder if is_trusted and os.path.isdir(folder) else None  # noqa: PTH112 (Path's may raise)

    def _rewritten(self, url: str, rule: str) -> str | None:
        rules = [pair for pair in self.matching(rf"url\..*\.{rule}") if url.startswith(pair[1])]
        if not rules:
            return None
        name, start = max(rules, key=lambda pair: len(pair[1]))
        return name.removeprefix("url.").removesuffix(f".{rule}") + url.removeprefix(start)

    def _show_global(self) -> None:
        settings, plan = self._settings, self._settings.plan
        carried = [
            (entry.name, entry.value)
            for entry in self.entries
            if entry.scope in ("system", "global") and _CARRIED.fullmatch(entry.name)
        ]
        if self.last("push.default") in ("", "simple"):
            # So that a plain `git push` works on a new branch, which has no upstream.
            carried.append(("push.default", "current"))
        # When a remote asks who is there, git answers with the placeholder.
        helper = f"!printf 'username=backburn\\npassword={PLACEHOLDER}\\n' #"
        origins = {each.origin for each in self.remotes if each.origin.scheme != "ssh"}
        carried += [(f"credential.{origin}.helper", helper) for origin in sorted(origins)]
        carried += [(f"url.{url}.insteadof", written) for written, url in self._folders.items()]
        plan.files[plan.home / ".gitconfig"] = without_userinfo(format_settings(carried)).encode(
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

    def _show_repositories(self) -> None:
        """Their own settings may hold a token, as after a checkout in CI. So may a submodule's."""
        settings = self._settings
        files = {each.file for each in self.entries if each.scope != "global" and each.file}
        inner = (folder / "config" for folder in inner_git_folders(settings.git_folder))
        files.update(file for file in inner if file.resolve() == file and file.is_file())
        for path in files:
            written = path.read_text(errors="surrogateescape")
            scrubbed = _SECRET_LINE.sub("", without_userinfo(written))
            if scrubbed != written:
                settings.plan.files[path] = scrubbed.encode(errors="surrogateescape")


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
    entries = []
    own_files: dict[str, Path] = {}
    is_trusted: dict[Path, bool] = {}
    for scope, origin, setting in zip(fields[::3], fields[1::3], fields[2::3], strict=False):
        # Git gives paths from the top of the working tree.
        file = settings.top / origin.removeprefix("file:") if origin.startswith("file:") else None
        if file and scope in ("local", "worktree") and file not in is_trusted:
            # The first file of a scope is the repository's own, which cannot be changed inside.
            # But an agent can make a folder look like a repository, or lead git to another one.
            first = own_files.setdefault(scope, file)
            is_own = first.parent.resolve().is_relative_to(settings.git_folder)
            is_trusted[file] = is_own and (file == first or settings.is_trusted(file))
        elif file and file not in is_trusted:
            is_trusted[file] = settings.is_trusted(file)
        name, has_value, value = setting.partition("\n")
        if not file or is_trusted[file]:
            entries.append(Entry(scope, file, name, value if has_value else "true"))
    return entries
