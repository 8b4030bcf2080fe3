"""The copy of the repository's settings that git changes inside.

`git push -u`, `git branch -m` and the checkout of a remote's branch all write to `.git/config`. Inside,
that is a link to the copy, which git follows. Only branches' upstreams are saved from it.
"""

import re
import time
from pathlib import Path

from backburn.client.confinement.plain_file import read_plain_file
from backburn.client.confinement.plan import GENERATED, Plan
from backburn.client.confinement.programs import run_git
from backburn.client.confinement.sandbox.git_config import Setting, parse_settings
from backburn.client.confinement.sandbox.mounts import View

_INSIDE = GENERATED / "git"
_UPSTREAM = re.compile(r"branch\..*\.(?:remote|merge)")
_MOST_SAVED, _LOCK_SECONDS = 200, 5


class ConfigCopy:
    def __init__(self, plan: Plan, view: View, real: Path) -> None:
        self._plan, self._real, self._copy = plan, real, plan.scratch / "git/config"
        self._given = plan.files.get(real) or read_plain_file(real)
        if self._given:
            self._copy.parent.mkdir()
            self._copy.write_bytes(self._given)
            view.substitutes[_INSIDE] = self._copy.parent
            view.redirected[real] = _INSIDE / self._copy.name

    def save(self) -> list[str]:
        """Call it once the command has ended. It returns the keys of the changes that are lost."""
        if not self._given or (content := read_plain_file(self._copy)) == self._given:
            return []
        before, after = (parse_settings(self._plan, each) for each in (self._given, content))
        if not before or not after:
            return []
        changed = {setting.key for setting in set(before) ^ set(after)}
        # A branch's remote may be any address, to which the engineer's next `git push` would go.
        remotes = {".", *(key[7:-4] for key, _ in before if re.fullmatch(r"remote\..*\.url", key))}
        values, saved = dict(after), dict[str, str | None]()
        for key in sorted(filter(_UPSTREAM.fullmatch, changed))[:_MOST_SAVED]:
            remote = values.get(f"{key.rpartition('.')[0]}.remote", ".")
            if remote in remotes and Setting(key, values.get(key, "")).is_harmless:
                saved[key] = values.get(key)
        if saved:
            self._write(saved)
        return sorted(changed - saved.keys())

    def _write(self, values: dict[str, str | None]) -> None:
        """In place, under git's own lock: a new file would not be protected from another run."""
        lock, draft = self._real.with_name("config.lock"), self._plan.scratch / "config.draft"
        _take_lock(lock)
        try:
            if not (content := read_plain_file(self._real)):
                return
            draft.write_bytes(content)
            for key, value in values.items():
                change = ["--unset-all", key] if value is None else ["--replace-all", key, value]
                run_git(self._plan, "config", f"--file={draft}", *change)
            with self._real.open("r+b") as file:
                file.write(draft.read_bytes())
                file.truncate()
        finally:
            lock.unlink()


def _take_lock(lock: Path) -> None:
    """Git, or another run that ends at the same time, may hold it for a moment."""
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        try:
            return lock.touch(exist_ok=False)
        except FileExistsError:
            if time.monotonic() > deadline:
                raise
        time.sleep(0.02)
