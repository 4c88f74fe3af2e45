"""Short runs of benchmarks/faults.py and benchmarks/soak.py."""

from benchmarks.faults import FAULTS, survive
from benchmarks.soak import QUOTAS_MB, soak


def test_no_event_is_lost_unreported_or_overtaken_through_each_kind_of_fault(tmp_path):
    counts = survive(tmp_path, faults=len(FAULTS), seed=1)
    assert counts["Events"] > counts["Faults"]
    wrongs = [
        "Events lost unreported",
        "First deliveries out of order",
        "Other episodes raised or cleared twice",
        "Retained states that are out of date",
    ]
    assert [counts[each] for each in wrongs] == [0, 0, 0, 0], counts


def test_days_of_snapshots_stay_within_the_quotas(tmp_path, monkeypatch):
    monkeypatch.setitem(QUOTAS_MB, "evidence_mb", 1)
    samples, alarms = soak(tmp_path, days=2)
    assert alarms >= 5
    for quota, limit_mb in QUOTAS_MB.items():
        assert 0.02 < max(getattr(each, quota) for each in samples) <= limit_mb
