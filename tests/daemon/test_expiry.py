"""`normal` means that a recent window was judged. Simulated signal, through a live machine."""

import numpy as np
import pytest

from edge_agent.errors import StethosError
from edge_agent.signal import Channel, Gap, Stream, Trouble
from tests.support.live import Live
from tests.support.machine import IN_G, MONO, RATE_HZ, learned, running, shaking, strikes


@pytest.fixture(scope="module")
def steady():
    return learned(running(60, seed=100))


def strokes(seconds, seed, gain_db=0):
    return running(seconds, seed=seed, gain_db=gain_db) + strikes(seconds, 0.4, strength=3)


@pytest.mark.parametrize(("bad", "words"), [(np.nan, "NaN"), (0, "flat line")])
def test_a_bad_second_in_every_long_window_is_a_sensor_alarm(tmp_path, bad, words):
    live = Live(tmp_path, learned(strokes(300, 100)))
    assert live.model.manifest.front_end.window_s == 10
    live.play(strokes(20, 0))
    assert live.summary.state == "normal"
    for seed in range(1, 7):
        samples = strokes(6, seed, gain_db=20)
        samples[:RATE_HZ] = bad
        live.play(samples)
    assert (live.said(), live.summary.state, live.summary.score) == (["sensor raised"], "sensor", None)
    assert words in live.events[0].message


@pytest.mark.parametrize("samples", [16, 500])
@pytest.mark.parametrize("modelled", [True, False])
def test_bursts_that_shrink_to_stubs_are_a_sensor_alarm_within_three(tmp_path, steady, modelled, samples):
    live = Live(tmp_path, steady if modelled else None, stream=IN_G, every=600)
    live.burst(running(1))
    assert live.summary.state == "normal"
    for seed in range(3):
        live.play(running(1, seed=seed + 1)[:samples], gap=Gap())
    assert live.said() == ["sensor raised"]
    assert "too short to fill a window of 1 s" in live.events[0].message
    live.burst(running(1, seed=9))
    assert live.summary.state == "normal"


@pytest.mark.parametrize("settings", [{}, {"every": 60}], ids=["stream", "bursts"])
def test_a_signal_in_scraps_is_a_sensor_alarm_without_a_model_too(tmp_path, settings):
    live = Live(tmp_path, stream=IN_G, **settings)
    for scrap in running(16).reshape(-1, 256, 1):
        live.play(scrap[:253], gap=Gap(3))
    assert live.said() == ["sensor raised"]
    assert "breaking off" in live.events[0].message


@pytest.mark.parametrize("period", [64, 1024, RATE_HZ, 2801, 10_007, 20 * RATE_HZ])
def test_a_buffer_of_any_length_that_goes_round_is_a_sensor_alarm(tmp_path, steady, period):
    live = Live(tmp_path, steady)
    live.play(running(10))
    live.play(np.resize(running(20, seed=1)[:period], (3 * period + 15 * RATE_HZ, 1)))
    assert "repeats itself" in live.summary.alarms[-1].message
    assert live.said().count("sensor raised") == 1
    live.play(running(10, seed=2))
    assert live.machine.sensor_works


def test_one_stuck_channel_of_several_is_named(tmp_path):
    live = Live(tmp_path, stream=Stream(RATE_HZ, (Channel(1), Channel(2))))
    live.play(np.c_[running(20), np.tile(running(1, seed=1), (20, 1))])
    assert [(event.alarm, event.channel) for event in live.events] == [("sensor", 2)]


@pytest.mark.parametrize("restarting", [False, True])
@pytest.mark.parametrize("seconds", [1, 30])
def test_the_same_burst_again_and_again_is_a_sensor_alarm(tmp_path, steady, seconds, restarting):
    live = Live(tmp_path, steady, every=600)
    for _ in range(4):
        assert live.said() == []
        live.burst(running(seconds))
        if restarting:
            live.restart()
    assert live.said() == ["sensor raised"]
    assert "copy" in live.events[0].message


def test_repeated_health_clears_no_alarm(tmp_path, steady):
    live = Live(tmp_path, steady)
    live.play(running(40, gain_db=4))
    live.play(np.tile(running(1, seed=1), (300, 1)))
    assert live.said() == ["fault raised", "sensor raised"]


@pytest.mark.parametrize(
    "samples",
    [
        np.tile(np.sin(np.arange(80) * np.pi / 40), 3000),
        np.random.default_rng(0).binomial(1, 0.002, 120 * RATE_HZ),
    ],
    ids=["a computed tone", "a coarse sensor at rest"],
)
def test_what_repeats_by_nature_is_no_stuck_sensor(tmp_path, samples):
    live = Live(tmp_path)
    live.play(samples.astype(np.float32)[:, None])
    assert live.said() == []


@pytest.mark.parametrize("how", ["restart", "crash"])
def test_silence_is_counted_across_restarts(tmp_path, steady, how):
    live = Live(tmp_path, steady, every=600)
    live.burst(running(1))
    for _ in range(3):
        getattr(live, how)()
        live.wait(1190)
    assert live.said() == ["sensor raised"]
    assert "No data has come" in live.events[0].message


def test_a_working_sensor_is_not_blamed_for_the_time_that_the_agent_was_down(tmp_path, steady):
    live = Live(tmp_path, steady, every=600)
    for seed in range(5):
        live.burst(running(1, seed=seed))
        live.restart()
        live.now_s += 86_400
        live.wait(590)
        assert live.summary.state == "waiting"
    assert live.said() == []


def test_an_open_sensor_alarm_tells_the_present_cause_and_each_new_one_once(tmp_path, steady):
    live = Live(tmp_path, steady)

    def wrong_key(seconds):
        for _ in range(seconds):
            live.take(Trouble(StethosError("A message on in has no key 'samples'", "Set `samples_key`")))
            live.wait(1)

    live.wait(10)
    wrong_key(10)
    live.wait(10, link_trouble="The broker cannot be reached.")
    assert live.said() == ["sensor raised", "sensor escalated", "sensor escalated"]
    assert [event.message.split()[1] for event in live.events] == ["data", "message", "broker"]
    live.wait(20)
    assert live.summary.alarms[0].message.startswith("No data")
    wrong_key(10)
    assert (len(live.events), live.summary.alarms[0].message[:9]) == (3, "A message")


def test_violent_impacts_are_not_green_without_a_model_or_a_geometry(tmp_path):
    live = Live(tmp_path, stream=IN_G)
    ruined = shaking(40, 0.5) + strikes(40, 37.3, strength=1)
    live.play(ruined[: 2 * RATE_HZ])
    assert (live.summary.state, live.summary.label) == ("unjudged", "unknown")
    live.play(ruined[2 * RATE_HZ :])
    assert (live.summary.state, live.events[0].evidence["cause"]) == ("warning", "impacts")

    live.reload(impact_alarm=False)
    live.play(running(2))
    assert "no longer watched" in live.events[-1].message


def test_knocks_and_strokes_are_not_a_ruined_bearing(tmp_path):
    live = Live(tmp_path)
    live.play(running(120) + strikes(120, 3.1, strength=5))
    assert live.said() == []


@pytest.mark.parametrize(("resolution", "frozen_rows"), [(0.001, 40), (0.2, 900)])
def test_a_trend_may_hold_its_value_but_not_far_longer_than_usual(tmp_path, resolution, frozen_rows):
    wandering = 2 + np.cumsum(np.random.default_rng(0).normal(0, 0.02, (3000, 1)), axis=0)
    rows = (np.round(wandering / resolution) * resolution).astype(np.float32)
    live = Live(tmp_path, stream=Stream(None, MONO.channels))
    live.play(rows)
    assert live.said() == []
    live.play(np.full((frozen_rows, 1), 2.5, np.float32))
    assert live.said() == ["sensor raised"]
