"""An open alarm still listens, and says what is true. Simulated signal."""

import numpy as np
import pytest

from edge_agent.monitor.alarm import When
from tests.support.machine import (
    BEARING,
    IN_G,
    INNER_RACE_HZ,
    OUTER_RACE_HZ,
    RATE_HZ,
    Watch,
    learned,
    running,
    shaking,
    strikes,
    tone,
)


@pytest.fixture(scope="module")
def model():
    return learned(running(120, seed=100))


def siren(seconds, kind, amplitude=0.3):
    time_s = np.arange(seconds * RATE_HZ) / RATE_HZ
    pitch_hz = {
        "two-tone": np.where(time_s % 1 < 0.5, 435, 580),
        "slow two-tone": np.where(time_s % 1.6 < 0.8, 435, 580),
        "yelp": 1000 + 350 * np.sin(2 * np.pi * 3 * time_s),
        "wail": 1000 + 350 * np.sin(2 * np.pi * time_s / 5),
        "beeper": np.full(len(time_s), 1200),
    }[kind]
    sounding = time_s % 1 < 0.5 if kind == "beeper" else 1
    wave = amplitude * sounding * np.sin(2 * np.pi * np.cumsum(pitch_hz) / RATE_HZ)
    return wave.astype(np.float32)[:, None]


def test_each_further_doubling_escalates_and_nothing_less_does(model):
    watch = Watch(model)
    for seed, (gain_db, events) in enumerate(
        [(13, ["fault raised critical"]), (16, []), (20, ["fault escalated critical"]), (13, []), (21, [])]
    ):
        assert watch.play(running(120, gain_db=gain_db, seed=seed)) == events
    assert watch.all.events[1].evidence["risen_db"] == pytest.approx(7, abs=1)
    assert "times as much as when last reported" in watch.all.events[1].message


def test_a_second_fault_in_other_bands_escalates_though_the_first_is_larger(model):
    watch, whine = Watch(model), tone(120, 1530.5, 1.0) + tone(120, 1560.5, 1.0)
    assert watch.play(running(120) + whine) == ["fault raised critical"]
    assert watch.play(running(120, seed=1) + whine + tone(120, 75.5, 0.1)) == ["fault escalated critical"]
    (band,) = watch.all.events[1].evidence["bands"]
    assert band["low_hz"] < 75 < band["high_hz"]


def test_a_velocity_that_quadruples_escalates_an_open_warning():
    watch = Watch(stream=IN_G, facts=BEARING)
    pit = strikes(60, OUTER_RACE_HZ, strength=0.02)
    assert watch.play(shaking(60, 1) + pit) == ["fault raised warning"]
    assert watch.play(shaking(60, 4, seed=1) + pit) == ["fault escalated warning"]
    assert watch.all.events[1].message.startswith("Channel 1: velocity is 4.0 mm/s RMS, 4.0 times")
    assert watch.all.events[1].message.endswith("(diagnosis: outer race)")
    assert watch.all.events[1].diagnosis == "outer_race"


def test_a_critical_velocity_that_doubles_escalates_but_a_jolt_does_not():
    watch = Watch(stream=IN_G)
    assert watch.play(shaking(30, 8), shaking(3, 40, seed=1), shaking(30, 8, seed=2)) == [
        "vibration raised critical"
    ]
    assert watch.play(shaking(30, 20, seed=3)) == ["vibration escalated critical"]


def test_a_velocity_that_comes_and_goes_is_raised_but_each_start_through_a_resonance_is_not():
    def cycles(on_s, off_s):
        return [
            part for n in range(10) for part in (shaking(on_s, 16, seed=n), shaking(off_s, 1, seed=n + 10))
        ]

    assert Watch(stream=IN_G).play(*cycles(5, 15)) == ["vibration raised critical"]
    assert Watch(stream=IN_G).play(*cycles(5, 120)) == []


def test_another_defect_escalates_by_name():
    watch = Watch(facts=BEARING, impact_alarm=False)
    watch.play(running(60) + strikes(60, OUTER_RACE_HZ), running(120, seed=1) + strikes(120, INNER_RACE_HZ))
    assert [(each.state, each.diagnosis) for each in watch.all.events] == [
        ("raised", "outer_race"),
        ("escalated", "inner_race"),
    ]


@pytest.mark.parametrize(("on_s", "off_s", "within_s"), [(15, 15, 300), (3, 3, 300), (10, 30, 900)])
def test_a_fault_that_comes_and_goes_is_raised_once_and_cleared_when_it_stays_away(
    model, on_s, off_s, within_s
):
    watch, seeds = Watch(model), iter(range(1000, 2000))

    def bouts(seconds):
        cycles = range(seconds // (on_s + off_s))
        pairs = [
            (running(on_s, gain_db=14, seed=next(seeds)), running(off_s, seed=next(seeds))) for _ in cycles
        ]
        return watch.play(*(part for pair in pairs for part in pair))

    assert bouts(within_s) == ["fault raised critical"]
    assert watch.all.events[0].evidence["cause"] == "intermittent"
    assert bouts(600) == []
    assert watch.play(running(310)) == ["fault cleared critical"]


@pytest.mark.parametrize("amplitude", [0.1, 1.0])
@pytest.mark.parametrize("kind", ["two-tone", "slow two-tone", "yelp", "wail", "beeper"])
def test_a_siren_neither_raises_nor_escalates(model, kind, amplitude):
    watch = Watch(model)
    for seed in range(0, 12, 2):
        assert (
            watch.play(running(30, seed=seed) + siren(30, kind, amplitude), running(60, seed=seed + 1)) == []
        )
    assert watch.play(running(60, gain_db=4, seed=20)) == ["fault raised warning"]
    assert watch.play(running(60, gain_db=4, seed=21) + siren(60, kind, amplitude)) == []


def test_a_new_steady_tone_does_not_wait_as_a_siren_does(model):
    assert Watch(model).play(running(30) + tone(30, 435, 0.3)) == ["fault raised critical"]


def test_with_no_setting_the_limits_are_named_as_a_default():
    watch = Watch(stream=IN_G)
    assert watch.play(shaking(20, 6.8), shaking(20, 7.3, seed=1)) == [
        "vibration raised warning",
        "vibration escalated critical",
    ]
    assert [event.evidence["limit_mm_s"] for event in watch.all.events] == [4.5, 7.1]
    assert "the default limit" in watch.all.events[0].message


def test_evidence_holds_the_values_at_the_raising(model):
    watch = Watch(model, facts=BEARING)
    watch.play(running(62), running(14, seed=1) + strikes(14, OUTER_RACE_HZ, strength=0.2))
    (event,) = watch.all.events
    assert event.evidence["cause"] == "defect_line"
    assert event.evidence["score"] == pytest.approx(watch.all.readings[-1].score, rel=0.1)
    assert event.evidence["bands"][0]["change_db"] > 4


def test_a_lines_height_is_the_one_that_its_chart_shows():
    watch = Watch(facts=BEARING)
    modulated = running(16) * (1 + 0.9 * tone(16, OUTER_RACE_HZ, 1)) + strikes(
        16, OUTER_RACE_HZ, strength=0.1
    )
    watch.play(modulated)
    (event,), chart = watch.all.events, watch.pipeline.spectra()[0].envelope
    at = round(OUTER_RACE_HZ / chart.step_hz)
    shown_db = max(chart.levels_db[at - 1 : at + 2]) - np.median(chart.levels_db[at - 30 : at + 31])
    assert event.evidence["line"]["above_floor_db"] == pytest.approx(shown_db, abs=1)
    assert f"is {event.evidence['line']['above_floor_db']:.0f} dB above the noise floor" in event.message


def test_a_state_is_dated_from_when_it_turned_also_across_a_restart():
    watch = Watch(stream=IN_G)
    watch.play(shaking(600, 5), shaking(30, 8, seed=1))
    turned_s = watch.all.events[1].time.timestamp()
    for pipeline in (watch.pipeline, Watch(stream=IN_G, saved=watch.pipeline.monitor.save()).pipeline):
        assert pipeline.monitor.state() == ("critical", turned_s)
    assert turned_s > 600


def test_news_that_waited_under_a_shelf_is_told_as_it_is_now():
    watch = Watch(stream=IN_G)
    alarm = watch.pipeline.monitor.alarms["vibration"]
    alarm.shelve(When(0), 3600, "")
    assert watch.play(shaking(30, 4.6), shaking(30, 6.5, seed=1)) == []
    _, raised = alarm.unshelve(When(60), "")
    assert "6.5 mm/s" in raised.message
    assert raised.id == raised.episode


def test_a_shelf_does_not_excuse_an_acknowledgement():
    watch = Watch(stream=IN_G)
    watch.play(shaking(20, 5), shaking(40, 1, seed=1))
    alarm = watch.pipeline.monitor.alarms["vibration"]
    alarm.shelve(When(60), 3600, "")
    alarm.unshelve(When(61), "")
    assert alarm.status.phase == "returned"
