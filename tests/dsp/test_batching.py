"""Machines that are scored together, which are simulated."""

from functools import cache

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.dsp.batching import BATCH_SAMPLES, Call, run_together
from edge_agent.signal import Block, Channel, Stream
from tests.support.machine import IN_G, RATE_HZ, Watch, learned, running

TWO_AXES = Stream(RATE_HZ, (Channel(1, unit="g"), Channel(2, unit="g")))
IN_M_S2 = Stream(RATE_HZ, (Channel(1, unit="m/s2"),))


def signal(stream, seconds, seed, **how):
    return np.hstack([running(seconds, seed=seed + 100 * each.number, **how) for each in stream.channels])


@cache
def model_for(stream):
    return learned(signal(stream, 60, 0), stream=stream)


def outcome(progress):
    readings = [
        (each.time_s, each.label, each.velocity_mm_s, each.features.tobytes()) for each in progress.readings
    ]
    return readings, progress.flaws, [(each.time, each.message) for each in progress.events]


@settings(max_examples=6, deadline=None)
@given(st.lists(st.sampled_from([1500, RATE_HZ, 2 * RATE_HZ]), min_size=7, max_size=7), st.integers(1, 50))
def test_machines_give_the_same_results_together_as_alone(block_lengths, seed):
    streams = [IN_G, IN_G, IN_G, IN_G, IN_M_S2, TWO_AXES, TWO_AXES]
    signals = [signal(each, 30, seed + at, gain_db=12.0 * (at % 2)) for at, each in enumerate(streams)]
    signals[2][5 * RATE_HZ + 7] = np.nan
    signals[4] *= 9.80665
    alone, together = (
        [Watch(model_for(IN_G if each is IN_M_S2 else each), stream=each) for each in streams]
        for _ in range(2)
    )

    def play(watch, samples, length):
        for first in range(0, len(samples), length):
            block = Block(watch.stream, samples[first : first + length], first / RATE_HZ)
            progress = yield from watch.pipeline.feed_in_steps(block, np.inf)
            for gathered, new in zip(watch.all, progress, strict=True):
                gathered += new

    run_together(map(play, together, signals, block_lengths, strict=True))
    for one, shared, samples in zip(alone, together, signals, strict=True):
        one.play(samples)
        assert outcome(shared.all) == outcome(one.all)
        scores = [[each.score for each in watch.all.readings] for watch in (shared, one)]
        np.testing.assert_allclose(*scores, rtol=1e-3)
    assert together[1].all.events


def test_alike_calls_are_made_as_one_up_to_the_limit_and_an_error_reaches_only_its_callers():
    sizes, results = [], {}

    def divide(rows, by):
        sizes.append(len(rows))
        return rows * (1 / by)

    def work(value, by):
        try:
            results[value] = (yield Call(divide, np.full((1, BATCH_SAMPLES // 3), value), (by,)))[0, 0]
        except ZeroDivisionError:
            results[value] = "failed"

    run_together(work(value, by) for value, by in [(2, 2), (4, 2), (5, 0), (6, 2), (8, 2)])
    assert results == {2: 1, 4: 2, 5: "failed", 6: 3, 8: 4}
    assert sizes == [3, 1, 1]
