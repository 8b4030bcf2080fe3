"""Whether each server's data folder still agrees with the log after the faults."""

from concurrent.futures import ThreadPoolExecutor

from backburn.audit.checkpoints import kept_checkpoint
from tests.faults.postgres import PATIENCE_SECONDS
from tests.faults.workload import Session
from tests.running import eventually


def every_server_signs(rig, client):
    for server, proxy in zip(rig.servers, rig.proxies, strict=True):
        asked = client.only_at(proxy.port).get("admin", "/v1/checkpoint")
        if not asked.is_acknowledged:
            yield f"{server.data.name}: {asked.reply['detail']}"
        elif not _signs_unasked(server, client, asked.reply):
            yield f"{server.data.name} signs only when it is asked to"


def every_folder_verifies(rig):
    with ThreadPoolExecutor() as threads:
        runs = list(threads.map(lambda server: server.command("verify", check=False), rig.servers))
    for server, run in zip(rig.servers, runs, strict=True):
        if run.returncode:
            yield f"{server.data.name}: {run.stdout}{run.stderr}".strip()


def _signs_unasked(server, client, note):
    origin, size = note.splitlines()[:2]
    kept = kept_checkpoint(server.data, origin)
    Session(client, "last-word").prompt()
    try:
        return eventually(
            lambda: kept.exists() and int(kept.read_text("utf-8").splitlines()[1]) > int(size),
            PATIENCE_SECONDS,
        )
    except AssertionError:
        return False
