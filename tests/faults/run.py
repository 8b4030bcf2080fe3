"""One run: start the rig and the workload, inject the faults one by one, and check what is left."""

import time
from random import Random

from tests.faults.checks import CHECKS
from tests.faults.client import Client
from tests.faults.coverage import the_run_was_not_vacuous
from tests.faults.deadlines import every_attempt_ended_in_time, waits
from tests.faults.evidence import every_folder_verifies, every_server_signs
from tests.faults.history import read_history
from tests.faults.kinds import KINDS, schedule
from tests.faults.postgres import PATIENCE_SECONDS
from tests.faults.report import Fault, Report
from tests.faults.rig import running_rig
from tests.faults.workload import Session, Workload, policy_document
from tests.running import eventually

# Counted rather than timed, so that a slow machine does as much between faults as a fast one.
_REQUESTS_BETWEEN_FAULTS = 120, 240


def run_faults(folder, seed, count, kinds=tuple(KINDS), server_count=3, announce=print):
    """The seed fixes the faults and their order. How they fall among the requests is up to chance."""
    random, faults = Random(seed), []
    with (
        running_rig(folder, server_count, policy_document(0)) as rig,
        Client([proxy.port for proxy in rig.proxies], rig.tokens, seed) as client,
        Workload(client, seed) as workload,
    ):
        workload.start()
        for number, kind in enumerate(schedule(kinds, count, random), 1):
            _let_work_go_on(workload, client, random)
            announce(f"{number}/{count} {kind}")
            faults.append(_inject(kind, rig, client, random))
        _let_work_go_on(workload, client, random)
        workload.finish()
        history = read_history(rig.postgres.primary.conninfo, client.exchanges)
        found = {c.__name__: list(c(history)) for c in [*CHECKS, the_run_was_not_vacuous]}
        waited = waits(history.exchanges, rig.freezes)
        found["every_attempt_ended_in_time"] = list(every_attempt_ended_in_time(waited))
        found["every_server_signs"] = list(every_server_signs(rig, client))
        found["every_folder_verifies"] = list(every_folder_verifies(rig))
    problems = {check: wrong for check, wrong in found.items() if wrong}
    return Report(faults, history, max(waited), problems)


def _let_work_go_on(workload, client, random):
    enough = len(client.exchanges) + random.randint(*_REQUESTS_BETWEEN_FAULTS)

    def has_done_enough():
        workload.raise_any_failure()
        return len(client.exchanges) >= enough

    eventually(has_done_enough, PATIENCE_SECONDS)


def _inject(kind, rig, client, random):
    began = time.monotonic()
    KINDS[kind](rig, random)
    repaired = time.monotonic()
    # Nothing restarts a server that the fault did not stop, and the client gives up in the end.
    for port in client.ports:
        Session(client.only_at(port), "probe").call("list_files")
    return Fault(kind, repaired - began, time.monotonic() - repaired)
