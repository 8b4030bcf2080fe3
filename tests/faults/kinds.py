"""The kinds of fault. Each breaks something, and repairs only what an operator would have to."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.faults.freezing import child_running, frozen, frozen_when
from tests.faults.postgres import PATIENCE_SECONDS
from tests.faults.workload import LARGE_RESULT
from tests.running import eventually, new_id

_BACKENDS = "FROM pg_stat_activity WHERE application_name = 'backburn'"
_WAITING_FOR_STANDBY = f"{_BACKENDS} AND wait_event = 'SyncRep'"
_IDLE_WITH_A_LOCK = (
    f"SELECT {_BACKENDS} AND state = 'idle in transaction' AND state_change < now() - interval '0.1 s' "
    "AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted)"
)


def kill_server(rig, random):
    server = random.choice(rig.servers)
    server.kill()
    server.start()


def stop_server(rig, random):
    server = random.choice(rig.servers)
    server.stop()
    server.start()


def kill_postgres(rig, random):
    rig.postgres.primary.kill()
    rig.postgres.primary.start()
    rig.postgres.wait_for_standby()


def cut_clients(rig, random):
    _cut(rig.proxies, random)


def cut_database(rig, random):
    _cut(rig.postgres.proxies, random)


def terminate_backends(rig, random):
    for _ in _bursts(random):
        rig.postgres.primary.sql(f"SELECT pg_terminate_backend(pid) {_BACKENDS}")


def fail_over(rig, random):
    rig.postgres.fail_over()


# A commit that stops waiting for the standby is visible, though the next failover loses it. Whatever
# a server says on the strength of having read it is then untrue.


def unreplicated_terminate(rig, random):
    _stall_replication(rig.postgres)
    for _ in range(random.randint(4, 8)):
        rig.postgres.primary.sql(f"SELECT pg_terminate_backend(pid) {_WAITING_FOR_STANDBY}")
        time.sleep(0.25)
    rig.postgres.fail_over()


def unreplicated_restart(rig, random):
    _stall_replication(rig.postgres)
    rig.postgres.primary.kill()
    rig.postgres.primary.start()
    time.sleep(random.uniform(1, 2))
    rig.postgres.fail_over()


# Nothing below ends before the servers have answered in spite of it, so a wait with no deadline shows.


def freeze_server(rig, random):
    with _frozen_with_a_lock(rig, random) as others:
        _carry_on(rig, others)


def freeze_bulk_worker(rig, random):
    server = random.choice(rig.servers)
    _send_large_result(rig, server)  # which starts it
    with frozen(child_running(server.process.pid, "backburn_web.bulk")):
        _send_large_result(rig, server)


def freeze_postgres(rig, random):
    with rig.postgres.primary.frozen(), ThreadPoolExecutor() as threads:
        statuses = threads.map(lambda server: server.http.get("/healthz").status_code, rig.servers)
        assert set(statuses) == {503}


def silence_database(rig, random):
    _silence(rig.postgres)
    _carry_on(rig, rig.servers)


def overlap(rig, random):
    """While a server is frozen, the database's links go silent, and something else breaks too."""
    third = random.choice([cut_clients, terminate_backends, kill_postgres, fail_over])
    with _frozen_with_a_lock(rig, random) as others:
        _silence(rig.postgres)
        third(rig, random)
        _carry_on(rig, others)


@contextmanager
def _frozen_with_a_lock(rig, random):
    """Gives the other servers."""
    server, proxy = random.choice(list(zip(rig.servers, rig.proxies, strict=True)))
    began = time.monotonic()
    with frozen_when(server.process.pid, lambda: rig.postgres.primary.sql(_IDLE_WITH_A_LOCK)):
        yield [other for other in rig.servers if other is not server]
    rig.freezes.append((proxy.port, began, time.monotonic()))


def _silence(postgres):
    for proxy in postgres.proxies:
        proxy.silence()


def _carry_on(rig, servers):
    """A checkpoint needs a read, the sequencing lock, the signer's lock and a commit."""
    for server in servers:
        _until_answered(rig, server, "admin", "GET", "/v1/checkpoint")


def _send_large_result(rig, server):
    # Refused for its shape, but only by the bulk worker, so it adds nothing to the log.
    body = {"session": new_id(), "result": LARGE_RESULT * 6}
    _until_answered(rig, server, "agent", "POST", "/v1/results", body, status=422)


def _until_answered(rig, server, by, method, path, body=None, status=200):
    headers = {"Authorization": f"Bearer {rig.tokens[by]}"}

    def is_answered():
        reply = server.http.request(method, path, json=body, headers=headers)
        assert reply.status_code in (status, 503), reply.text
        return reply.status_code == status

    eventually(is_answered, PATIENCE_SECONDS)


def _stall_replication(postgres):
    postgres.replication.stall()
    eventually(lambda: postgres.primary.sql(f"SELECT {_WAITING_FOR_STANDBY}"), PATIENCE_SECONDS)
    time.sleep(0.3)  # for the other servers' commits to join it


def _cut(proxies, random):
    for burst in _bursts(random):
        for proxy in proxies:
            if burst % 2:
                proxy.cut()
            else:
                proxy.lose_replies()


def _bursts(random):
    for burst in range(random.randint(2, 5)):
        yield burst
        time.sleep(random.uniform(0.05, 0.3))


KINDS = {
    fault.__name__.replace("_", "-"): fault
    for fault in (
        kill_server,
        stop_server,
        kill_postgres,
        cut_clients,
        cut_database,
        terminate_backends,
        fail_over,
        unreplicated_terminate,
        unreplicated_restart,
        freeze_server,
        freeze_bulk_worker,
        freeze_postgres,
        silence_database,
        overlap,
    )
}


def schedule(kinds, count, random):
    """Shuffled rounds of all the kinds, so that even a short run has each."""
    faults = []
    while len(faults) < count:
        faults += random.sample(kinds, len(kinds))
    return faults[:count]
