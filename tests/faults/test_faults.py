from tests.faults.kinds import KINDS
from tests.faults.run import run_faults


def test_nothing_acknowledged_is_lost_or_misjudged_under_each_kind_of_fault(tmp_path):
    report = run_faults(tmp_path, seed=1, count=len(KINDS), server_count=2)
    assert not report.problems, str(report)
