"""Short runs of benchmarks/faults.py and benchmarks/soak.py."""

from benchmarks.faults import FAULTS, survive
from benchmarks.soak import QUOTAS_MB, soak


def test_no_event_is_lost_unreported_or_overtaken_through_each_kind_of_fault(tmp_path):
    counts = survive(tmp_path, faults=len(FAULTS), seed=1)
    assert counts["Events"] > counts["Faults"]
    wrongs = [
        "Events lost unreported",
        "First deliveries out of order",
        "Episodes raised or cleared twice",
        "Retained states that are out of date",
    ]
    assert [counts[each] for each in wrongs] == [0, 0, 0, 0], counts


def test_hours_of_signal_stay_within_the_evidence_quota(tmp_path, monkeypatch):
    monkeypatch.setitem(QUOTAS_MB, "evidence_mb", 10)
    samples, alarms = soak(tmp_path, days=0.2)
    assert alarms >= 9
    assert 5 < max(each.evidence_mb for each in samples) <= 10
    assert samples[-1].history_mb > 0.02
