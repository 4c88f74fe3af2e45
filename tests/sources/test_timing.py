import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.signal import Gap
from edge_agent.sources.streams.timing import Continuity, RateMeter

RATE_HZ = 1000


def admit(arrivals_s, samples=100):
    """What is passed on of numbered blocks that arrive at these times: their numbers, and gaps."""
    continuity = Continuity(RATE_HZ)
    return [
        item if isinstance(item, Gap) else int(item.samples[0, 0])
        for number, time_s in enumerate(arrivals_s)
        for item in continuity.admit(np.full((samples, 1), number), time_s)
    ]


def first_complaint(arrivals_s, samples):
    meter = RateMeter(RATE_HZ)
    for time_s in arrivals_s:
        meter.count(samples, time_s)
        if meter.wrong_rate_hz:
            return time_s, meter.wrong_rate_hz
    return None


def jittered(true_hz, samples, seed, seconds=120, jitter_s=0.03):
    ideal_s = np.arange(0, seconds, samples / true_hz)
    delays_s = np.random.default_rng(seed).exponential(jitter_s, len(ideal_s))
    return np.maximum.accumulate(ideal_s + delays_s) + np.arange(len(ideal_s)) * 1e-6


@given(st.floats(980, 1020), st.sampled_from([20, 100, 1000]), st.integers(0, 99))
def test_jitter_and_a_drifting_clock_are_no_loss_and_no_wrong_rate(true_hz, samples, seed):
    arrivals_s = jittered(true_hz, samples, seed, seconds=40, jitter_s=0.015)
    passed = admit(arrivals_s, samples)
    assert passed == list(range(len(passed)))
    assert len(passed) >= len(arrivals_s) - 1
    assert first_complaint(arrivals_s, samples) is None


@given(st.sampled_from([2, 3, 4, 6]), st.sampled_from([100, 1000]), st.integers(0, 99))
def test_a_gateway_that_sends_in_batches_loses_nothing_and_has_the_right_rate(batch_s, samples, seed):
    flushes_s = np.arange(0, 120, batch_s).repeat(batch_s * RATE_HZ // samples)
    arrivals_s = np.sort(flushes_s + np.random.default_rng(seed).uniform(0, 0.005, len(flushes_s)))
    assert admit(arrivals_s, samples) == list(range(len(arrivals_s)))
    assert first_complaint(arrivals_s, samples) is None


def test_a_short_delay_that_catches_up_loses_nothing():
    arrivals_s = np.arange(100) / 10
    arrivals_s[20:45] = 4.5
    assert admit(arrivals_s) == list(range(100))


def test_a_busy_agent_that_catches_up_slowly_loses_nothing():
    arrivals_s = np.arange(100) / 10
    arrivals_s[20:60] = np.linspace(3.5, 5.9, 40)
    assert admit(arrivals_s) == list(range(100))


def test_a_queue_that_grows_for_seconds_and_then_drains_loses_nothing():
    sent_s = np.arange(200) / 10
    assert admit(sent_s + np.interp(sent_s, [2, 3, 9], [0, 3, 0])) == list(range(200))


def test_long_blocks_may_come_half_a_block_late_but_a_missing_one_is_a_gap():
    arrivals_s = np.arange(30) + np.resize([0, 0.5, 0.6, 0.4], 30)
    assert admit(arrivals_s, RATE_HZ) == list(range(30))
    assert any(isinstance(each, Gap) for each in admit([0, 1, 2, 4, 5, 6, 7], RATE_HZ))


def test_a_pause_that_never_catches_up_is_a_gap_of_the_right_length():
    passed = admit([*np.arange(20) / 10, *(3 + np.arange(20, 60) / 10)])
    assert passed == [*range(20), Gap(3 * RATE_HZ), *range(20, 60)]


def test_stale_backlog_after_a_long_pause_is_dropped_and_counted():
    arrivals_s = np.arange(400) / 10
    arrivals_s[20:300] = 30
    passed = admit(arrivals_s)
    gap, resumed = passed[20:22]
    assert 297 <= resumed <= 300
    assert gap == Gap((resumed - 20) * 100)


@given(st.sampled_from([500, 900, 1088, 2000, 48_000]), st.sampled_from([50, 250, 500]), st.integers(0, 99))
def test_a_wrong_rate_is_measured_within_ten_seconds(true_hz, samples, seed):
    time_s, measured_hz = first_complaint(jittered(true_hz, samples, seed, 11, 0.01), samples)
    assert time_s < 10
    assert measured_hz == pytest.approx(true_hz, rel=0.02)


@given(st.floats(0.3, 60), st.integers(5, 200))
def test_one_outage_is_not_a_wrong_rate(outage_s, at):
    arrivals_s = np.arange(400) / 10
    arrivals_s[at:] += outage_s
    assert first_complaint(arrivals_s, 100) is None


def test_the_complaint_ends_when_the_rate_is_right_again():
    meter = RateMeter(RATE_HZ)
    for tick in range(100):
        meter.count(200, tick / 10)
    assert meter.wrong_rate_hz
    for tick in range(100, 200):
        meter.count(100, tick / 10)
    assert meter.wrong_rate_hz is None
