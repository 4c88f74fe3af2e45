"""Time columns: jitter is tolerated, uneven sampling is resampled, and a pause is a gap."""

import numpy as np
import pytest

from edge_agent.errors import StethosError
from tests.support.recordings import read

EVEN = np.arange(4000) / 1000


def tone(time_s):
    return np.sin(2 * np.pi * 50 * time_s)


@pytest.fixture
def stamped(tmp_path):
    def save_and_read(stamps, values, header="time (s),a", **facts):
        np.savetxt(tmp_path / "log.csv", np.column_stack([stamps, values]), "%.7f", ",", header=header)
        return read(tmp_path / "log.csv", **facts)

    return save_and_read


def test_uneven_sampling_is_resampled(stamped):
    time_s = np.append(0, np.random.default_rng(0).uniform(0.0005, 0.0015, 40_000).cumsum())
    found = stamped(time_s, tone(time_s))
    assert (found.rate_hz, found.gaps) == (1000, [])
    assert len(found.samples) == pytest.approx(time_s[-1] * 1000, abs=2)
    assert np.std(found.samples[:, 0] - tone(np.arange(len(found.samples)) / 1000)) < 0.005


@pytest.mark.parametrize("lost", [[1000], [500, 501, 2000], list(range(7, 3990, 97))])
def test_a_few_lost_samples_are_filled_in(stamped, lost):
    found = stamped(np.delete(EVEN, lost), np.delete(tone(EVEN), lost))
    assert (found.rate_hz, found.gaps) == (1000, [])
    np.testing.assert_allclose(found.samples[:, 0], tone(EVEN), atol=0.06)


@pytest.mark.parametrize("at", [3, 2000, 45_000])
def test_a_pause_is_a_gap_and_later_samples_keep_their_time(stamped, at):
    time_s = np.arange(50_000) / 1000 + 60 * (np.arange(50_000) >= at)
    found = stamped(time_s, tone(time_s))
    assert (found.rate_hz, found.gaps, len(found.samples)) == (1000, [60_000], 50_000)
    last = found.blocks[-1]
    assert last.time_s + (len(last.samples) - 1) / 1000 == pytest.approx(time_s[-1])


def test_snapshots_in_one_file_are_apart(stamped):
    time_s = EVEN + 10 * (np.arange(4000) // 100)
    found = stamped(time_s, tone(time_s))
    assert (found.rate_hz, found.gaps) == (1000, [10_000] * 39)


def test_a_clock_that_restarts_is_a_gap(stamped):
    found = stamped(EVEN % 2.5, tone(EVEN))
    assert (found.rate_hz, found.gaps, len(found.samples)) == (1000, [0], 4000)


def in_bursts(size):
    arrival_s = (np.arange(4000) // size + 1) * size / 1000
    return arrival_s + np.random.default_rng(0).exponential(2e-5, (4000 // size, size)).cumsum(axis=1).ravel()


@pytest.mark.parametrize(
    "stamps",
    [
        in_bursts(10),
        in_bursts(100),
        np.where((EVEN > 1) & (EVEN < 1.05), 1.05, EVEN),
        np.where(EVEN == 2, 900, EVEN),
        np.where(EVEN == 2, 0, EVEN),
        np.where(EVEN == 2, np.nan, EVEN),
    ],
    ids=["short bursts", "long bursts", "stall", "stamp ahead", "stamp behind", "stamp missing"],
)
def test_careless_stamps_leave_the_samples_alone(stamped, stamps):
    found = stamped(stamps, tone(EVEN))
    assert (found.rate_hz, found.gaps) == (1000, [])
    np.testing.assert_allclose(found.samples[:, 0], tone(EVEN), atol=1e-6)


def test_a_rate_that_changes_late_in_a_file_does_not_shift_frequencies(stamped):
    time_s = np.append(np.arange(30_000) / 1000, 30 + np.arange(15_000) / 500)
    found = stamped(time_s, tone(time_s))
    assert len(found.samples) == pytest.approx(60_000, abs=2)
    assert np.std(found.samples[:, 0] - tone(np.arange(len(found.samples)) / 1000)) < 0.02


@pytest.mark.parametrize("rate_hz", [104, 833, 1600, 3200, 25_600, 26_667, 44_100])
def test_stamps_rounded_to_milliseconds_give_the_rate(stamped, rate_hz):
    time_s = np.arange(20_000) / rate_hz
    found = stamped(time_s.round(3), tone(time_s))
    assert found.rate_hz == pytest.approx(rate_hz, rel=2e-4)
    np.testing.assert_allclose(found.samples[:, 0], tone(time_s), atol=1e-6)


def test_stamps_too_coarse_for_a_rate_ask_for_one(stamped):
    with pytest.raises(StethosError, match="--rate"):
        stamped(np.floor(EVEN[:1500] + 0.7), tone(EVEN[:1500]))


def test_the_told_rate_settles_the_unit_of_a_bare_time_column(stamped):
    milliseconds = np.arange(4000) / 4 + 500 * (np.arange(4000) >= 3000)
    found = stamped(milliseconds, tone(EVEN), header="time,a", rate=4000)
    assert (found.rate_hz, found.gaps) == (4000, [2000])


def test_a_stated_time_outranks_the_told_rate(stamped):
    assert stamped(EVEN, tone(EVEN), rate=200).rate_hz == 1000


def test_a_spreadsheets_days_are_times(tmp_path):
    days = 45_372.5 + np.arange(2000) / 100 / 86_400
    np.savetxt(
        tmp_path / "log.csv", np.column_stack([days, tone(EVEN[:2000])]), "%.10f", ",", header="Time,a"
    )
    found = read(tmp_path / "log.csv")
    assert (found.rate_hz, found.recording.started_s) == (100, 1_711_022_400)


@pytest.mark.parametrize("digits", ["%.5g", "%.6g"])
def test_times_that_grow_coarser_leave_the_samples_alone(tmp_path, digits):
    time_s = np.arange(300_000) / 25_600
    np.savetxt(tmp_path / "log.csv", np.column_stack([time_s, tone(time_s)]), [digits, "%.5f"], ",")
    found = read(tmp_path / "log.csv")
    assert (found.rate_hz, found.gaps) == (25_600, [])
    np.testing.assert_allclose(found.samples[:, 0], tone(time_s), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "unit_s"),
    [
        ("timeMs", 1e-3),
        ("ElapsedMilliseconds", 1e-3),
        ("time_min", 60),
        ("t (minutes)", 60),
        ("Time [h]", 3600),
    ],
)
def test_a_unit_anywhere_in_the_times_name_is_used(tmp_path, name, unit_s):
    columns = np.column_stack([EVEN / 2 / unit_s, tone(EVEN)])
    np.savetxt(tmp_path / "log.csv", columns, delimiter=",", header=f"{name},acc_h")
    found = read(tmp_path / "log.csv")
    assert (found.rate_hz, found.names) == (2000, ["acc_h"])


@pytest.mark.parametrize("name", ["time", "Time (ticks)"])
def test_times_that_may_not_be_seconds_ask_for_the_rate(stamped, name):
    rate_hz = 25_600 if name == "time" else 10_000
    time_ms = np.arange(4000) / rate_hz * 1000
    with pytest.raises(StethosError, match="--rate"):
        stamped(time_ms, tone(EVEN), f"{name},a")
    assert stamped(time_ms, tone(EVEN), f"{name},a", rate=rate_hz).rate_hz == rate_hz
