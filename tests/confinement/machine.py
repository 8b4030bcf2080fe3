"""An engineer's machine in a scratch folder: a home, a project in it, and an account to run as."""

import functools
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from unittest import mock

from backburn.client.confinement.plan import Plan
from backburn.client.confinement.sandbox.bubblewrap import find_bubblewrap

REPOSITORY = Path(__file__).parents[2]
ACCOUNTS = ["root", "ordinary"]


@functools.cache
def bubblewrap_program():
    """Fetched here if need be: a launcher under a scratch HOME would fetch it anew for each test."""
    with mock.patch.dict(os.environ, XDG_CACHE_HOME=str(REPOSITORY / ".pytest_cache")):
        nowhere = Path("/nonexistent")
        return find_bubblewrap(Plan([], nowhere, nowhere, nowhere, dict(os.environ)))


def on_this_machine():
    """The start of a bubblewrap command that changes only what further options say."""
    return [str(bubblewrap_program()), "--die-with-parent", "--dev-bind", "/", "/"]


class Machine:
    """With no `account`, commands run as the tests do. `env` may be changed between runs."""

    def __init__(self, server=None, account=None):
        # Not under pytest's folder, which only the tests' own account can enter.
        self.root = Path(tempfile.mkdtemp(prefix="machine-")).resolve()
        self.home, self.server = self.root / "home", server
        self.workspace = self.home / "project"
        self.workspace.mkdir(parents=True)
        self._owner = pwd.getpwnam("nobody") if account == "ordinary" and not os.geteuid() else None
        self.account = account
        tools = [shutil.which(name) for name in ("node", "git")] + [bubblewrap_program()]
        folders = [Path(sys.executable).parent, *(Path(tool).parent for tool in tools if tool)]
        path = ":".join(dict.fromkeys([*map(str, folders), "/usr/bin", "/bin"]))
        self.env = {"HOME": str(self.home), "PATH": path, "LANG": "C.UTF-8", "TERM": "xterm"}
        if server:
            self.env |= {"BACKBURN_URL": server.url, "BACKBURN_TOKEN": server.token("agent")}
        self.write("~/.gitconfig", "[user]\nname = Ada\nemail = ada@acme.example\n")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.root, ignore_errors=True)

    def path(self, name):
        """`~/name` is in the home folder, and any other relative name in the workspace."""
        name = str(name)
        return self.home / name[2:] if name.startswith("~/") else self.workspace / name

    def write(self, name, text):
        path = self.path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        if text.startswith("#!"):
            path.chmod(0o755)
        return path

    def run(self, *command, session=None, wait=0, options=(), **more):
        """`backburn run -- COMMAND`, to its end."""
        return self.outside(*self.launcher(session, wait, options), *command, **more)

    def start(self, *command, session=None, wait=0, options=(), **more):
        """The same, as a `Popen`."""
        return self.start_outside(*self.launcher(session, wait, options), *command, **more)

    def launcher(self, session=None, wait=0, options=()):
        named = ["--session", session] if session else []
        return [sys.executable, "-m", "backburn", "run", "--wait", wait, *named, *options, "--"]

    def outside(self, *command, check=False, timeout=90, **more):
        """Run a command unconfined, as the engineer."""
        if "input" not in more:
            more.setdefault("stdin", subprocess.DEVNULL)
        done = subprocess.run(
            self.as_engineer(command), capture_output=True, timeout=timeout, **self._options(more)
        )
        assert not check or done.returncode == 0, done.stderr + done.stdout
        return done

    def start_outside(self, *command, **more):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(self.as_engineer(command), **self._options(pipes | more))

    def _options(self, more):
        env = self.env | more.pop("env", {})
        return {"cwd": self.workspace, "text": True, "env": env} | more

    def as_engineer(self, command):
        """The command line that runs this under the machine's account."""
        command = list(map(str, command))
        if self._owner:
            ids = self._owner.pw_uid, self._owner.pw_gid
            subprocess.run(["chown", "-hR", "{}:{}".format(*ids), self.root], capture_output=True)
            become = ["setpriv", f"--reuid={ids[0]}", f"--regid={ids[1]}", "--clear-groups"]
            return [*on_this_machine(), *_reachable_code(), *become, *command]
        if self.account == "root" and os.geteuid():
            as_root = "--unshare-user --uid 0 --gid 0 --cap-add ALL".split()
            return [*on_this_machine(), *as_root, *command]
        return command


def _reachable_code():
    """Mounts that show another account Python and this checkout, if they are in root's home."""
    covers, binds = {}, []
    for folder in {Path(sys.base_prefix), Path(sys.prefix), REPOSITORY}:
        if closed := [above for above in folder.parents if not above.stat().st_mode & 0o001]:
            covers[closed[-1]] = ["--tmpfs", str(closed[-1])]
            binds += ["--dir", str(folder), "--ro-bind", str(folder), str(folder)]
    return [word for cover in covers.values() for word in cover] + binds
