"""A private Postgres in the data folder, shared by every command and stopped by the last to leave.

Three file locks coordinate the processes, because the kernel releases them even after `kill -9`:
`change` is held while starting or stopping, `users` is shared by everyone who needs the server, and
`alive` is inherited by Postgres itself.
"""

import fcntl
import hashlib
import os
import pwd
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo

from backburn.core.errors import Unavailable
from backburn.deploy.binaries import postgres_bin
from backburn.deploy.file_locks import lock_within, try_lock

_PATIENCE_SECONDS = 120
_ANSWER_SECONDS = 5
_STOPPING_SECONDS = 10
_SETTINGS = {
    "listen_addresses": "",
    "port": "5432",
    "fsync": "on",
    "synchronous_commit": "on",
    "full_page_writes": "on",
    "jit": "off",
    "random_page_cost": "1.1",
    "max_wal_size": "2GB",
    # A failed statement's text and values can be content.
    "log_min_error_statement": "panic",
    "log_error_verbosity": "terse",
    "log_checkpoints": "off",
}


class PrivateCluster:
    def __init__(self, data: Path) -> None:
        self._home = data.resolve() / "postgres"
        # A socket's path is limited to about 100 bytes, which a data folder's may exceed.
        name = hashlib.sha256(os.fsencode(self._home)).hexdigest()[:16]
        self._sockets = Path("/tmp") / f"backburn-{os.geteuid()}-{name}"
        self._account = _server_account()
        self._server: subprocess.Popen[bytes] | None = None
        self.conninfo = make_conninfo(
            host=str(self._sockets), port=5432, user="backburn", dbname="postgres"
        )

    @property
    def exists(self) -> bool:
        return (self._home / "cluster").exists()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._home.mkdir(mode=0o700, exist_ok=True)
        with self._lock_file("users") as users:
            lock_within(_PATIENCE_SECONDS, users, fcntl.LOCK_SH)
            self.ensure_started()
            try:
                yield
            finally:
                # A Postgres that is slow to stop, or frozen, has been told to and needs no watching.
                with suppress(Unavailable), self._changing(_STOPPING_SECONDS):
                    if try_lock(users):
                        self._stop()
                    fcntl.flock(users, fcntl.LOCK_UN)

    def ensure_started(self) -> None:
        if self._answers():
            return
        with self._changing(_PATIENCE_SECONDS):
            deadline, started = time.monotonic() + _PATIENCE_SECONDS, False
            while not self._answers():
                with self._lock_file("alive") as alive:
                    is_down = try_lock(alive)
                    if (is_down and started) or time.monotonic() > deadline:
                        raise Unavailable(
                            f"The private Postgres did not start:\n{self._log_tail()}"
                        )
                    if is_down:
                        self._start(alive)
                        started = True
                    elif not started and not (self._sockets / ".s.PGSQL.5432").exists():
                        self._signal(signal.SIGINT)  # something cleaned /tmp under a live server
                time.sleep(0.01)

    def _answers(self) -> bool:
        if not self._owns_sockets():
            return False
        conninfo = make_conninfo(self.conninfo, connect_timeout=_ANSWER_SECONDS)
        try:
            psycopg.connect(conninfo).close()
        except psycopg.errors.ConnectionTimeout:
            raise Unavailable(
                f"The private Postgres in {self._home} is running, but does not answer."
            ) from None
        except psycopg.OperationalError:
            # A ping tells a server that is full from one that is down. It stops every thread of
            # this process while it waits, so it is kept for a server that has just been prompt.
            return pq.PGconn.ping(conninfo.encode()) == pq.Ping.OK
        return True

    def _owns_sockets(self) -> bool:
        """Anyone can make a folder in /tmp, and could then pose as the database."""
        try:
            return self._sockets.lstat().st_uid == self._account.pw_uid
        except FileNotFoundError:
            return False

    def _start(self, alive: IO[str]) -> None:
        cluster = self._home / "cluster"
        self._hand_over(self._home)
        if cluster.exists():
            programs = postgres_bin(int((cluster / "PG_VERSION").read_text()))
        else:
            programs = postgres_bin(None)
            self._create(programs, alive)
        with suppress(FileExistsError):
            self._sockets.mkdir(mode=0o700)
            self._hand_over(self._sockets)
        if not self._owns_sockets():
            raise Unavailable(
                f"{self._sockets} belongs to another account. Remove it and try again."
            )
        # No Postgres process holds `alive`, so these are stale even if their pid is in use again.
        (cluster / "postmaster.pid").unlink(missing_ok=True)
        (self._sockets / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
        (cluster / "pg_hba.conf").write_text("local all backburn peer map=owner\n")
        (cluster / "pg_ident.conf").write_text(
            f'owner "{pwd.getpwuid(os.geteuid()).pw_name}" backburn\n'
        )
        if cluster.stat().st_uid != self._account.pw_uid:
            self._hand_over(cluster, *cluster.rglob("*"))
        settings = {**_SETTINGS, "unix_socket_directories": str(self._sockets)}
        options = [f"--{name}={value}" for name, value in settings.items()]
        self._server = self._spawn(programs / "postgres", "cluster", options, alive)

    def _create(self, programs: Path, alive: IO[str]) -> None:
        # Made aside and then renamed, so that an interrupted first start leaves no half cluster.
        shutil.rmtree(self._home / "new", ignore_errors=True)
        options = [
            "--username=backburn",
            "--auth=reject",
            "--encoding=UTF8",
            "--locale=C",
            "--data-checksums",
            "--wal-segsize=2",  # every commit waits while a new segment is filled with zeros
        ]
        if self._spawn(programs / "initdb", "new", options, alive).wait():
            raise Unavailable(f"The private Postgres could not be created:\n{self._log_tail()}")
        (self._home / "new").rename(self._home / "cluster")

    def _spawn(
        self, program: Path, folder: str, options: list[str], alive: IO[str]
    ) -> subprocess.Popen[bytes]:
        as_root, home = os.geteuid() == 0, os.open(self._home, os.O_RDONLY)
        # The server's account may not be able to enter the folders above this one, such as /root.
        # An inherited descriptor gets it there without opening those up.
        via_descriptor = as_root and Path("/proc/self/fd").is_dir()
        path = Path(f"/proc/self/fd/{home}") if via_descriptor else self._home
        try:
            with (self._home / "server.log").open("ab") as log:
                return subprocess.Popen(
                    [program, "-D", path / folder, *options],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    cwd="/",
                    env={"PATH": os.defpath, "LC_ALL": "C"},
                    pass_fds=(alive.fileno(), home),
                    start_new_session=True,
                    user=self._account.pw_uid if as_root else None,
                    group=self._account.pw_gid if as_root else None,
                    extra_groups=[] if as_root else None,
                )
        finally:
            os.close(home)

    def _stop(self) -> None:
        with self._lock_file("alive") as alive:
            if not try_lock(alive):
                self._signal(signal.SIGINT)
                lock_within(_STOPPING_SECONDS, alive)
        if self._server:
            self._server.wait()
        shutil.rmtree(self._sockets, ignore_errors=True)

    def _signal(self, number: int) -> None:
        with suppress(FileNotFoundError, ProcessLookupError, IndexError):
            os.kill(int((self._home / "cluster" / "postmaster.pid").read_text().split()[0]), number)

    def _hand_over(self, *paths: Path) -> None:
        if os.geteuid() == 0:
            for path in paths:
                os.chown(path, self._account.pw_uid, self._account.pw_gid, follow_symlinks=False)

    def _lock_file(self, name: str) -> IO[str]:
        return (self._home / f"{name}.lock").open("a")

    @contextmanager
    def _changing(self, seconds: float) -> Iterator[None]:
        with self._lock_file("change") as lock:
            lock_within(seconds, lock)
            yield

    def _log_tail(self) -> str:
        return "\n".join((self._home / "server.log").read_text(errors="replace").splitlines()[-8:])


def _server_account() -> pwd.struct_passwd:
    if os.geteuid() != 0:
        return pwd.getpwuid(os.geteuid())
    with suppress(KeyError):
        return pwd.getpwnam("postgres")
    return pwd.getpwnam("nobody")
