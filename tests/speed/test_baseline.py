"""One baseline for every speed and load. Simulated signal."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from benchmarks.drive import Drive, wandering
from edge_agent.asset import Facts
from edge_agent.learning.baseline import fit_baseline
from edge_agent.learning.collector import FeatureCollector
from edge_agent.learning.fitting import baseline_model
from edge_agent.model.expectation import BaselineMap
from edge_agent.signal import Block, Channel, Context, Role, Stream
from tests.support.cli import json_lines, stethos
from tests.support.drive import STREAM, DriveWatch, healthy_at, learned_at
from tests.support.machine import RATE_HZ, Watch, learned, running
from tests.support.training import QUICK
from training.examples import Examples
from training.trainer import fit

RAISED = ["fault raised warning"]


@pytest.fixture(scope="module", params=["learn", "train"])
def three_speeds(request):
    if request.param == "learn":
        return learned_at(900, 1200, 1500)
    return fit(Examples({"normal": healthy_at(900, 1200, 1500)}, np.repeat(range(3), 30)), QUICK, 0).model


@pytest.fixture(scope="module")
def one_speed():
    return learned_at(1200)


@pytest.fixture(scope="module")
def hidden_speeds():
    return learned_at(900, 1200, 1500, told=False)


def test_a_load_that_is_no_number_is_like_none(three_speeds):
    reference, baseline = three_speeds.scorer.reference, three_speeds.scorer.map_with(())
    features = np.array(reference.modes[0].centre, np.float32)
    with_loads = replace(reference, modes=[replace(each, load=0.5) for each in reference.modes])
    found = BaselineMap(three_speeds.scorer.front_end, with_loads).at(features, 1000.0, np.nan)
    np.testing.assert_allclose(found.expected, baseline.at(features, 1000.0, None).expected, atol=1e-3)


@settings(max_examples=12)
@given(rpm=st.floats(900, 1500))
def test_any_speed_between_the_learned_ones_is_healthy_and_its_fault_is_not(three_speeds, rpm):
    watch = DriveWatch(three_speeds)
    assert (watch.run(rpm, 30), watch.label()) == ([], "normal")
    assert DriveWatch(three_speeds).run(rpm, 30, impact_g=0.3)[0].startswith("fault raised")


@pytest.mark.parametrize("rpm", [1200, 1050], ids=["learned", "between"])
def test_a_small_step_is_raised_between_the_points_as_on_them(three_speeds, rpm):
    watch = DriveWatch(three_speeds)
    assert watch.run(rpm, 60) == []
    assert watch.run(rpm, 30, gain_db=2.5) == RAISED


def test_a_fault_that_was_taught_at_one_speed_is_not_given_to_health_at_another():
    healthy = healthy_at(900, 1200)
    collector = FeatureCollector(Facts(), front_end=healthy.front_end)
    collector.feed(Block(STREAM, Drive(9).steady(1200, 30, gain_db=4)[:, :1], 0.0, context=Context(1200)))
    examples = Examples({"normal": healthy, "loose": collector.finish()}, np.repeat(range(3), 30))
    model = fit(examples, QUICK, 0).model
    watch = DriveWatch(model)
    assert watch.run(1050, 40) + watch.run(1450, 40) + watch.run(1800, 40) == []
    assert (watch.run(1200, 40, gain_db=4), watch.label()) == (RAISED, "loose")


def test_a_fault_at_low_load_does_not_pass_for_high_load():
    model = learned_at((1000, 0.2), (1000, 1.0), (1400, 0.2), (1400, 1.0))
    watch = DriveWatch(model)
    assert (watch.run(1200, 40, load=0.6), watch.label()) == ([], "normal")
    watch.context = Context(1000, 0.2, measured=True)
    assert watch.play(Drive(5).steady(1000, 30, load=1.0)[:, :1])[0].startswith("fault raised")


def test_a_machine_that_hardly_feels_its_load_is_normal_at_a_new_one():
    watch = DriveWatch(learned_at((1200, 1.0)))
    watch.context = Context(1200, 2.0, measured=True)
    samples = Drive(5).steady(1200, 80)[:, :1]
    healthy, worn = np.split(samples, 2)
    assert (watch.play(healthy), watch.label(), watch.play(1.5 * worn)) == ([], "normal", RAISED)


def test_beyond_the_range_it_is_unjudged_with_the_reason_and_no_alarm(one_speed):
    watch = DriveWatch(one_speed)
    assert (watch.run(1680, 60), watch.label(), watch.pipeline.state) == ([], "unjudged", "unjudged")
    assert "40% faster than its baseline" in watch.pipeline.unjudged_because
    assert (watch.run(1200, 10), watch.pipeline.state, watch.pipeline.unjudged_because) == (
        [],
        "normal",
        None,
    )


@pytest.mark.parametrize("rpm", [800, 1600])
def test_beyond_the_range_a_large_rise_still_alarms(one_speed, rpm):
    assert DriveWatch(one_speed).run(rpm, 30, impact_g=1.0)[0].startswith("fault raised")


def test_running_beyond_the_range_does_not_clear_an_alarm(one_speed):
    watch = DriveWatch(one_speed)
    assert watch.run(1200, 30, gain_db=4) == RAISED
    assert watch.run(800, 400) == []


@pytest.mark.parametrize("rpm", [980, 1050, 1400])
def test_with_no_speed_told_tones_that_move_together_are_no_fault(hidden_speeds, rpm):
    watch = DriveWatch(hidden_speeds)
    assert (watch.run(rpm, 60, says=None), watch.label()) == ([], "normal")
    assert watch.run(rpm, 30, says=None, impact_g=0.3)[0].startswith("fault raised")


def test_a_rise_with_its_tones_in_place_is_no_change_of_speed(hidden_speeds):
    assert DriveWatch(hidden_speeds).run(900, 30, says=None, gain_db=3) == RAISED


def test_a_machine_learned_at_one_untold_speed_is_unjudged_at_another():
    watch = DriveWatch(learned_at(1200, told=False))
    assert (watch.run(1500, 60, says=None), watch.pipeline.state) == ([], "unjudged")


def test_without_tones_the_way_between_two_modes_is_healthy_but_not_past_its_ends():
    def hiss(gain_db, seed):
        return (
            np.random.default_rng(seed).normal(0, 0.01 * 10 ** (gain_db / 20), (40 * RATE_HZ, 1)).astype("f4")
        )

    model = learned(hiss(0, 1), hiss(9, 2))
    assert Watch(model).play(hiss(4.5, 3)) == []
    assert Watch(model).play(hiss(-3, 4)) == RAISED
    assert Watch(model).play(hiss(12, 5)) == RAISED


@pytest.mark.parametrize("says", [900, 2900, 20, 5e6], ids=["stale", "too high", "in hertz", "absurd"])
def test_a_wrong_speed_is_reported_and_mutes_nothing(three_speeds, says):
    watch = DriveWatch(three_speeds)
    assert (watch.run(1200, 40, says=says), watch.label()) == ([], "normal")
    assert "taken from the signal" in watch.pipeline.speed_doubts.problem
    assert watch.run(1200, 40, says=says, gain_db=4) == RAISED
    watch.run(1200, 15)
    assert watch.pipeline.speed_doubts.problem is None


def test_a_speed_that_the_signal_does_not_bear_out_excuses_no_large_rise():
    noise = np.random.default_rng(0).normal(0, 0.01, (90 * RATE_HZ, 1)).astype("f4")
    watch = Watch(learned(noise[: 60 * RATE_HZ], facts=Facts(rpm=1000)))
    watch.context = Context(2500, measured=True)
    assert watch.play(6 * noise[60 * RATE_HZ :]) == ["fault raised critical"]


@pytest.mark.parametrize("told", [True, False])
def test_a_wandering_drive_raises_nothing_until_it_wears(told):
    stream = Stream(STREAM.rate_hz, STREAM.channels, roles=(Role.RPM,) if told else ())

    def block(seed, seconds, time_s=0.0, **condition):
        columns = Drive(seed).run(wandering(seconds, np.random.default_rng(seed)), **condition)
        return Block(stream, columns[:, :1], time_s, operation=columns[:, 2:] if told else None)

    collector = FeatureCollector(Facts())
    collector.feed(block(1, 900))
    healthy = collector.finish()
    pipeline = Watch(baseline_model(fit_baseline(healthy), healthy)).pipeline
    assert pipeline.feed(block(2, 900)).events == []
    assert pipeline.feed(block(3, 240, 900, gain_db=8)).events[0].state == "raised"


def test_a_trend_is_judged_at_its_speed():
    stream, rng = Stream(None, (Channel(1), Channel(2)), roles=(Role.RPM,)), np.random.default_rng(0)

    def rows(rpms, time_s=0.0, rise=1.0):
        rpms = np.repeat(np.float32(rpms), 100)[:, None]
        levels = rpms / 1000 * [rise, 3] + rng.normal(0, 0.02, (len(rpms), 2))
        return Block(stream, levels.astype("f4"), time_s, operation=rpms)

    collector = FeatureCollector(Facts())
    collector.feed(rows([800, 1100, 1400]))
    healthy = collector.finish()
    pipeline = Watch(baseline_model(fit_baseline(healthy), healthy)).pipeline
    assert pipeline.feed(rows([950, 1250])).events == []
    assert pipeline.feed(rows([950], 200, rise=1.25)).events[0].state == "raised"


@pytest.mark.parametrize("run_in_db", [0, 4], ids=["settled", "running in"])
def test_a_machine_learned_while_it_ran_in_may_grow_quieter_but_not_louder(run_in_db):
    model = learned(running(200, gain_db=(run_in_db, 0), seed=1))
    watch = Watch(model)
    assert bool(watch.play(running(30, gain_db=(0, -5), seed=2), running(60, gain_db=-5, seed=3))) != bool(
        run_in_db
    )
    assert Watch(model).play(running(40, gain_db=8, seed=4)) == RAISED


ODD_VALUES = st.sampled_from([np.nan, np.inf, 0.0, -5.0, 1e-9, 1e30, 20.0, 900.0, 905.0, 1200.0, 1500.0])
STAYS = st.lists(st.tuples(ODD_VALUES, ODD_VALUES, st.integers(1, 12)), min_size=1, max_size=8)


@settings(max_examples=30)
@given(learned_stays=STAYS, later_stays=STAYS)
@pytest.mark.filterwarnings("error")
def test_no_column_of_speeds_or_loads_breaks_learning_or_hides_a_large_fault(learned_stays, later_stays):
    stream = Stream(RATE_HZ, (Channel(1),), roles=(Role.RPM, Role.LOAD))

    def block(stays, seconds, **signal):
        values = np.resize(
            np.repeat([each[:2] for each in stays], [each[2] for each in stays], axis=0), (seconds, 2)
        )
        return Block(
            stream, running(seconds, **signal), 0.0, operation=values.repeat(RATE_HZ, axis=0).astype("f4")
        )

    collector = FeatureCollector(Facts())
    collector.feed(block(learned_stays, 24))
    healthy = collector.finish()
    pipeline = Watch(baseline_model(fit_baseline(healthy), healthy)).pipeline
    assert pipeline.feed(block(later_stays, 40, gain_db=25, seed=1)).events[0].state == "raised"


def test_a_labelled_table_is_trained_and_evaluated_at_its_speeds(tmp_path):
    rng = np.random.default_rng(0)
    rpms, is_worn = rng.choice([800, 1100, 1400], 600), rng.random(600) < 0.1
    levels = rpms[:, None] / 1000 * (1 + 0.3 * is_worn[:, None] * [1, 0]) + rng.normal(0, 0.02, (600, 2))
    np.savetxt(
        tmp_path / "t.csv",
        np.column_stack((levels, rpms, is_worn)),
        "%g",
        ",",
        header="a,b,n,worn",
        comments="",
    )
    stethos("train", "t.csv", "--label", "worn", "--rpm-column", "n", "--out", "model", cwd=tmp_path)
    assert "800 to 1,400 rpm" in stethos("inspect", tmp_path / "model").stdout
    (result,) = json_lines("evaluate", tmp_path / "t.csv", "--label", "worn", "--model", tmp_path / "model")
    assert result["auc"] > 0.99
