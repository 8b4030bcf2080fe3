from tests.faults.client import Exchange
from tests.faults.deadlines import every_attempt_ended_in_time, waits
from tests.faults.kinds import KINDS
from tests.faults.run import run_faults

# Each takes a whole deadline or two. tests/web/test_stalls.py freezes a Postgres.
QUICK_KINDS = [kind for kind in KINDS if kind not in ("freeze-postgres", "overlap")]


def test_nothing_acknowledged_is_lost_or_misjudged_under_each_kind_of_fault(tmp_path):
    report = run_faults(tmp_path, seed=1, count=len(QUICK_KINDS), kinds=QUICK_KINDS, server_count=2)
    assert not report.problems, str(report)


def test_a_long_wait_is_excused_only_by_a_hold_or_a_freeze_of_its_own_server():
    def late(body, freezes):
        exchange = Exchange("agent", "/v1/calls", body, attempts=[(1, 100, 130)])
        return list(every_attempt_ended_in_time(waits([exchange], freezes)))

    assert late({}, []) == late({}, [(2, 100, 130)]) == ["/v1/calls gave no answer for 30.0 s"]
    assert late({"wait": 25}, []) == late({}, [(1, 90, 125)]) == []
