"""The kinds of fault. Each breaks something, and repairs only what an operator would have to."""

import time

from tests.faults.postgres import PATIENCE_SECONDS
from tests.running import eventually

_BACKENDS = "FROM pg_stat_activity WHERE application_name = 'backburn'"
_WAITING_FOR_STANDBY = f"{_BACKENDS} AND wait_event = 'SyncRep'"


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
    )
}


def schedule(kinds, count, random):
    """Shuffled rounds of all the kinds, so that even a short run has each."""
    faults = []
    while len(faults) < count:
        faults += random.sample(kinds, len(kinds))
    return faults[:count]
