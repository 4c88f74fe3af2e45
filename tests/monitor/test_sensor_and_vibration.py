import numpy as np
import pytest

from edge_agent.asset import Facts
from edge_agent.monitor.settings import MachineClass, VelocityLimits
from edge_agent.signal import Channel, Stream
from tests.support.machine import RATE_HZ, Watch, learned, running, strikes

IN_G = Stream(RATE_HZ, (Channel(1, unit="g"),), full_scale=16.0)
RAISED, CLEARED = ["sensor raised warning"], ["sensor cleared warning"]


@pytest.fixture(scope="module")
def model():
    return learned(running(60))


def constant(seconds, value):
    return np.full((seconds * RATE_HZ, 1), value, np.float32)


def shaking(seconds, mm_s):
    tone = mm_s / 9.807 * 2**0.5 * np.sin(1000 * np.arange(seconds * RATE_HZ) / RATE_HZ)
    return (1 + tone).astype(np.float32)[:, None]


@pytest.mark.parametrize("modelled", [True, False])
@pytest.mark.parametrize(
    ("samples", "words"),
    [
        (constant(5, 0.98), "flat line"),
        (constant(5, np.nan), "NaN"),
        (constant(5, np.inf), "infinite"),
        (running(5) * 1e30, "absurdly large"),
        (np.clip(running(5) * 500, -16, 16), "clipping"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_samples_raise_the_sensor_alarm_until_good_ones_return(model, modelled, samples, words):
    watch = Watch(model if modelled else None, stream=IN_G)
    assert watch.play(running(5), samples) == RAISED
    assert words in watch.all.events[0].message
    assert watch.pipeline.state == "sensor"
    assert watch.play(running(6)) == CLEARED


def test_a_fault_that_clips_the_sensor_is_still_raised(model):
    assert "fault raised critical" in Watch(model, stream=IN_G).play(np.clip(running(30) * 500, -16, 16))


def test_a_sensor_that_fails_every_other_second_is_one_alarm(model):
    assert Watch(model).play(*[running(1), constant(1, np.nan)] * 30) == RAISED


def test_a_stream_that_never_fills_a_window_is_not_healthy(model):
    watch = Watch(model)
    assert [event for _ in range(40) for event in watch.play(running(0.4), gap=True)] == RAISED
    assert watch.pipeline.state == "sensor"


def test_breaks_in_a_long_window_are_one_alarm_too():
    strokes = running(300) + strikes(300, 0.4, strength=3)
    watch = Watch(learned(strokes))
    assert [event for _ in range(20) for event in watch.play(strokes[: 7 * RATE_HZ], gap=True)] == RAISED
    assert watch.play(strokes[: 20 * RATE_HZ]) == CLEARED


def test_trouble_on_a_stream_takes_more_than_one_good_second_to_clear(model):
    watch = Watch(model)
    watch.play(running(3))
    assert len(watch.pipeline.monitor.report_trouble(10.0, "No data")) == 1
    watch.time_s = 1000.0
    assert watch.play(running(2)) == []
    assert watch.play(running(4)) == CLEARED


def test_one_snapshot_is_enough_to_judge_a_sleeping_sensor(model):
    watch = Watch(model, facts=Facts(every=600))
    assert watch.snapshots([constant(1, 0), running(1)], 600) == RAISED + CLEARED


def test_velocity_goes_through_the_zones_without_chatter():
    watch = Watch(stream=IN_G, vibration=MachineClass.MEDIUM_RIGID)
    assert watch.play(shaking(60, 2.0), shaking(5, 9.0), shaking(60, 2.0)) == []
    assert watch.play(*[shaking(12, 2.9), shaking(40, 2.7)] * 5) == ["vibration raised warning"]
    assert watch.play(shaking(15, 5.0), shaking(60, 3.0)) == ["vibration escalated critical"]
    assert [event.evidence["zone"] for event in watch.all.events] == ["C", "D"]
    assert watch.play(shaking(300, 0.01)) == []
    assert watch.play(shaking(40, 1.0)) == ["vibration cleared critical"]


@pytest.mark.parametrize(("limits", "mm_s"), [(VelocityLimits(1, 20), 1.2), (None, 5.0)])
def test_the_users_limits_or_else_the_default_ones_apply(limits, mm_s):
    watch = Watch(stream=IN_G, vibration=limits)
    assert watch.play(shaking(30, 0.8 * mm_s)) == []
    assert watch.play(shaking(30, mm_s)) == ["vibration raised warning"]


def test_a_vibration_alarm_can_end_after_its_unit_is_taken_away():
    first = Watch(stream=IN_G)
    first.play(shaking(20, 6))
    assert Watch(saved=first.pipeline.monitor.save()).play(shaking(40, 8)) == ["vibration cleared warning"]


@pytest.mark.parametrize(("unit", "state"), [(None, "unjudged"), ("g", "normal")])
def test_a_machine_is_normal_only_if_something_was_judged(unit, state):
    watch = Watch(stream=Stream(RATE_HZ, (Channel(1, unit=unit),)))
    watch.play(running(2))
    assert watch.pipeline.state == state
