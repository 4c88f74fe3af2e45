"""Whatever else happens, a large lasting fault ends in an alarm. Seeded mixes, through a live machine."""

import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.signal import Gap
from tests.support.live import Live
from tests.support.machine import IN_G, MONO, RATE_HZ, at_rest, learned, running, shaking

# As docs/alarms.md states them.
BOUND_S, BOUND_SNAPSHOTS = 300, 20
EVERY_S = 600


class Rig:
    """`faulty_s` is the time for which the faulty machine has run while the agent was up."""

    def __init__(self, live, fault, *, bursts):
        self.live, self.fault, self.bursts = live, fault, bursts
        self.is_faulty, self.faulty_s = False, 0.0
        self._seeds = itertools.count()
        self._last = self._signal(1, healthy=True)

    def run(self, size):
        self._last = self._signal(size)
        self._send(self._last)

    def stop(self, size):
        self._send(at_rest(size, next(self._seeds)), runs=False)

    def drop_out(self, size):
        seconds = size * (EVERY_S / 3 if self.bursts else 1)
        self.live.wait(seconds)
        self.live.take(Gap(size * RATE_HZ))
        self.faulty_s += self.is_faulty * seconds

    def garble(self, size):
        samples = self._signal(size)
        samples[:: 3 * RATE_HZ] = np.nan
        self._send(samples)

    def repeat(self, size):
        for _ in range(size):
            self._send(self._last[-RATE_HZ:])

    def send_stubs(self, size):
        for _ in range(size):
            self._send(self._signal(1)[: 4 ** min(size, 5)], gap=Gap())

    def plant_says(self, size):
        running, rpm = [(0, "?"), (1, "?"), ("?", 0), ("?", 420), (0, 1500), ("?", "?")][size % 6]
        self.live.plant_says(running=running, rpm=rpm)

    def reload(self, size):
        self.live.reload(sensitivity=["low", "normal", "high"][size % 3])

    def restart(self, _size):
        self.live.restart()

    def crash(self, _size):
        self.live.crash()

    def _signal(self, seconds, *, healthy=False):
        seed = next(self._seeds)
        return self.fault(seconds, seed) if self.is_faulty and not healthy else running(seconds, seed=seed)

    def _send(self, samples, *, gap=None, runs=True):
        before_s = self.live.now_s
        self.live.burst(samples) if self.bursts else self.live.play(samples, gap=gap)
        self.faulty_s += (self.is_faulty and runs) * (self.live.now_s - before_s)


FAULTS = {
    "louder": (MONO, True, lambda seconds, seed: running(seconds, gain_db=15, seed=seed)),
    "erratic": (MONO, True, lambda seconds, seed: running(seconds, gain_db=15 + seed % 4 * 6, seed=seed)),
    "shaking": (IN_G, False, lambda seconds, seed: running(seconds, seed=seed) + shaking(seconds, 16, 25)),
}
MISHAPS = ["stop", "drop_out", "garble", "repeat", "send_stubs", "plant_says", "reload", "restart", "crash"]
STEPS = st.lists(st.tuples(st.sampled_from([*MISHAPS, "run", "run", "run"]), st.integers(1, 8)), max_size=7)


@pytest.fixture(scope="module")
def steady():
    return learned(running(60, seed=10_000))


@pytest.mark.parametrize("bursts", [False, True], ids=["stream", "bursts"])
@pytest.mark.parametrize("kind", FAULTS)
@settings(max_examples=60)
@given(before=STEPS, during=STEPS, run_s=st.integers(1, 8))
def test_a_large_lasting_fault_always_ends_in_an_alarm(
    tmp_path_factory, steady, kind, bursts, before, during, run_s
):
    stream, modelled, fault = FAULTS[kind]
    live = Live(
        tmp_path_factory.mktemp("state"),
        steady if modelled else None,
        stream=stream,
        **{"every": EVERY_S} if bursts else {},
    )
    rig = Rig(live, fault, bursts=bursts)
    for step, size in before:
        getattr(rig, step)(size)
    rig.is_faulty, since = True, len(live.events)
    for step, size in itertools.cycle([*during, ("run", run_s)]):
        getattr(rig, step)(size)
        if any(each.active for each in live.summary.alarms) or "raised" in " ".join(live.said(since)):
            break
        assert rig.faulty_s <= (BOUND_SNAPSHOTS * EVERY_S if bursts else BOUND_S), live.summary

    # And once the mishaps end, it is the machine that is blamed, whatever the plant last said.
    rig.faulty_s = 0
    while not any(each.active and each.alarm != "sensor" for each in live.summary.alarms):
        rig.run(run_s)
        assert rig.faulty_s <= (BOUND_SNAPSHOTS * EVERY_S if bursts else BOUND_S), live.summary
