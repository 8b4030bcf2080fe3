"""Reading and writing git's settings, which a confined command may have made."""

import os
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from backburn.client.confinement.plan import Plan
from backburn.client.confinement.programs import run_git

# What `init`, `clone`, `submodule`, editors and everyday work write. None of it names a program.
# A partial clone's settings are not here, since with them even `git status` contacts the remote.
_HARMLESS = re.compile(
    r"core\.(?:repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|autocrlf"
    r"|eol|precomposeunicode|sparsecheckout(?:cone)?)|user\.(?:name|email)|index\.sparse"
    r"|extensions\.(?:objectformat|refstorage|worktreeconfig|relativeworktrees)|init\.defaultbranch"
    r"|remote\..*\.(?:url|pushurl|fetch|tagopt|mirror|gh-resolved)"
    r"|branch\..*\.(?!mergeoptions$)[^.]*|submodule\.(?:.*\.)?(?:url|active)|commit\.gpgsign"
    r"|push\.(?:default|autosetupremote)|pull\.(?:rebase|ff)|lfs\.repositoryformatversion|gc\.auto"
    r"|backburn\.madeinside|user\.signingkey|core\.(?:untrackedcache|quotepath|safecrlf|commentchar)"
    r"|(?:color|advice|rerere)\..*|gui\.(?:geometry|wmstate)|maintenance\.(?:auto|strategy)"
    r"|(?:fetch|remote\..*)\.prune|rebase\.(?:autostash|autosquash|updaterefs)"
    r"|merge\.(?:ff|conflictstyle)|diff\.(?:algorithm|renames)|lfs\..*\.(?:access|locksverify)"
)
_BUILT_IN_MONITOR = (("core.fsmonitor", "true"), ("core.fsmonitor", "false"))


class Setting(NamedTuple):
    key: str
    value: str

    @property
    def is_harmless(self) -> bool:
        is_plain = "::" not in self.value and (self.key + self.value).isprintable()
        return self in _BUILT_IN_MONITOR or (is_plain and bool(_HARMLESS.fullmatch(self.key)))


def read_settings(plan: Plan, *source: str) -> list[tuple[Path, str, str]] | None:
    """Each setting's file, key and value, by git's own reading. None if git cannot read them."""
    if (listing := run_git(plan, *source, "--list", "--show-origin", "-z")) is None:
        return None
    fields, settings = os.fsdecode(listing).split("\0"), []
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        key, has_value, value = setting.partition("\n")
        settings.append(
            (Path("/", origin.removeprefix("file:")), key, value if has_value else "true")
        )
    return settings


def parse_settings(plan: Plan, content: bytes | None) -> list[Setting] | None:
    """None if git cannot read them. Includes are not followed."""
    if not content:
        return None if content is None else []
    with tempfile.NamedTemporaryFile(dir=plan.scratch) as copy:
        copy.write(content)
        copy.flush()
        found = read_settings(plan, "config", "--no-includes", f"--file={copy.name}")
    return None if found is None else [Setting(key, value) for _, key, value in found]


def format_settings(settings: Iterable[tuple[str, str]]) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'(["\\])', r"\\\1", text).replace("\n", "\\n") + '"'

    lines = []
    for key, value in settings:
        section, _, rest = key.partition(".")
        subsection, _, name = rest.rpartition(".")
        heading = f"{section} {quoted(subsection)}" if subsection else section
        lines.append(f"[{heading}]\n\t{name} = {quoted(value)}\n")
    return "".join(lines)
