"""A Postgres primary with a synchronous standby. The two machines swap roles at each failover."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
from psycopg import pq
from psycopg.conninfo import make_conninfo

from backburn.deploy.binaries import postgres_bin
from backburn.deploy.cluster import _server_account
from tests.faults.freezing import frozen
from tests.faults.proxy import Proxy
from tests.running import eventually

PATIENCE_SECONDS = 120
_SETTINGS = {
    "listen_addresses": "",
    "port": 5432,
    # By name, or pg_basebackup's own stream could pass for the standby.
    "synchronous_standby_names": "standby",
    "wal_keep_size": "128MB",
    "wal_retrieve_retry_interval": "100ms",
    "shared_buffers": "32MB",
    # A killed server would leave the default kind behind in /dev/shm.
    "dynamic_shared_memory_type": "mmap",
}


class Machine:
    """One Postgres server, on a Unix socket in its own folder."""

    def __init__(self, home, programs, password, log):
        self._home, self._programs, self._password, self._log = home, programs, password, log
        self._cluster, self._process = home / "cluster", None
        self.socket = str(home / ".s.PGSQL.5432")
        self.conninfo = make_conninfo(
            host=str(home), port=5432, user="backburn", password=password, dbname="postgres"
        )
        home.mkdir(mode=0o700)
        _hand_over(home)

    def create(self):
        password = self._home / "password"
        password.write_text(self._password)
        _hand_over(password)
        options = "--username=backburn --auth=scram-sha-256 --encoding=UTF8 --locale=C --no-sync"
        self._run("initdb", f"--pwfile={password}", *options.split())

    def copy_from(self, primary, replication_port):
        # The folder itself stays. Postgres finds a killed server's shared memory by its inode.
        for path in self._cluster.glob("*"):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        self._run("pg_basebackup", "-d", primary.conninfo, "--checkpoint=fast", "--no-sync")
        source = make_conninfo(
            self.conninfo, host="127.0.0.1", port=replication_port, application_name="standby"
        )
        (self._cluster / "postgresql.auto.conf").write_text(f"primary_conninfo = '{source}'\n")
        (self._cluster / "standby.signal").touch()

    def start(self):
        settings = _SETTINGS | {"unix_socket_directories": self._home}
        options = [f"--{name}={value}" for name, value in settings.items()]
        # Every process of the server inherits this pipe, so it closes when the last has gone.
        self._lifeline, inherited = os.pipe()
        self._process = self._spawn("postgres", *options, pass_fds=[inherited])
        os.close(inherited)
        eventually(self._answers, PATIENCE_SECONDS)

    def kill(self):
        """kill -9 every process. Each has a process group of its own, so they go one by one."""
        with psycopg.connect(self.conninfo, autocommit=True) as connection:
            try:
                # While it is stopped it reaps no child, so none of these ids can be given out again.
                self._process.send_signal(signal.SIGSTOP)
                for (pid,) in connection.execute("SELECT pid FROM pg_stat_activity").fetchall():
                    with suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
            finally:
                self._end(signal.SIGKILL)

    def frozen(self):
        return frozen(self._process.pid, with_children=True)

    def stop(self):
        if self._process:
            self._end(signal.SIGQUIT)

    def sql(self, statement):
        with psycopg.connect(self.conninfo, autocommit=True) as connection:
            return connection.execute(statement).fetchall()

    def _end(self, number):
        self._process.send_signal(number)
        self._process.wait()
        os.read(self._lifeline, 1)
        self._process = None
        os.close(self._lifeline)

    def _answers(self):
        assert self._process.poll() is None, self._log.read_text()[-2000:]
        return pq.PGconn.ping(self.conninfo.encode()) == pq.Ping.OK

    def _run(self, program, *options):
        with self._spawn(program, *options) as process:
            try:
                assert process.wait(PATIENCE_SECONDS) == 0, self._log.read_text()[-2000:]
            finally:
                process.terminate()

    def _spawn(self, program, *options, pass_fds=()):
        account = _server_account()
        as_account = {"user": account.pw_uid, "group": account.pw_gid, "extra_groups": []}
        with self._log.open("ab") as log:
            return subprocess.Popen(
                [self._programs / program, "-D", self._cluster, *options],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env={"PATH": os.defpath, "LC_ALL": "C"},
                pass_fds=pass_fds,
                start_new_session=True,
                **(as_account if os.geteuid() == 0 else {}),
            )


class ReplicatedPostgres:
    def __init__(self, machines, proxies, replication, password):
        self.primary, self.standby = machines
        self.proxies, self.replication = proxies, replication
        hosts = ",".join(f"127.0.0.1:{proxy.port}" for proxy in proxies)
        self.url = (
            f"postgresql://backburn:{password}@{hosts}/postgres?target_session_attrs=read-write"
        )

    def add_standby(self):
        self.replication.target = self.primary.socket
        self.replication.reset()
        self.standby.copy_from(self.primary, self.replication.port)
        self.standby.start()
        self.wait_for_standby()

    def wait_for_standby(self):
        in_step = (
            "SELECT FROM pg_stat_replication WHERE (state, sync_state) = ('streaming', 'sync')"
        )
        eventually(lambda: self.primary.sql(in_step), PATIENCE_SECONDS)

    def fail_over(self):
        self.primary.kill()
        self.primary, self.standby = self.standby, self.primary
        assert self.primary.sql(f"SELECT pg_promote(true, {PATIENCE_SECONDS})") == [(True,)]
        self.add_standby()


@contextmanager
def replicated_postgres(logs):
    programs, password = postgres_bin(None), secrets.token_hex()
    with ExitStack() as stack:
        # In /tmp, which Postgres's account can enter, and where a socket's path is short enough.
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="faults-", dir="/tmp")))
        _hand_over(home)
        machines = [
            Machine(home / name, programs, password, logs / f"postgres-{name}.log") for name in "ab"
        ]
        for machine in machines:
            stack.callback(machine.stop)
        proxies = [stack.enter_context(Proxy(machine.socket)) for machine in machines]
        replication = stack.enter_context(Proxy(machines[0].socket))
        postgres = ReplicatedPostgres(machines, proxies, replication, password)
        postgres.primary.create()
        postgres.primary.start()
        postgres.add_standby()
        yield postgres


def _hand_over(path):
    if os.geteuid() == 0:
        os.chown(path, _server_account().pw_uid, _server_account().pw_gid)
