"""Changing the config and the models under a running agent."""

import os
import shutil

import msgspec
import pytest

from edge_agent.asset import Facts
from edge_agent.control import LearnBaseline, RevertBaseline
from edge_agent.errors import StethosError
from tests.support.agent import burst_machine, learn_hum
from tests.support.broker import free_port, wait_for
from tests.support.machine import BEARING, OUTER_RACE_HZ, running, strikes


def model_of(plant):
    return plant.control.machine("pump").model


def learn(plant, *, force=False, **signal):
    plant.control.command("pump", LearnBaseline(seconds=60, force=force))
    plant.send(30, **signal)
    plant.send(30, **signal)
    wait_for(lambda: plant.summary().learning is None)


def score_of(plant, **signal):
    plant.send(2, **signal)
    return plant.summary().score


def test_a_baseline_is_learned_live_while_physics_alarms_go_on(plant):
    plant.start({"pump": burst_machine("pump", unit="g", vibration={"warning": 1, "critical": 100})})
    plant.control.command("pump", LearnBaseline(seconds=3600))
    wait_for(lambda: plant.send(10) or plant.summary().learning.done_s)
    assert plant.summary().state == "learning"
    plant.send(loudness=20)
    plant.event(alarm="vibration", state="raised")
    plant.restart()
    assert plant.summary().learning.wanted_s == 3600
    plant.control.command("pump", RevertBaseline())
    assert (plant.summary().learning, model_of(plant)) == (None, None)

    plant.send(60)
    learn(plant)
    assert model_of(plant).origin == "learned"
    plant.raise_fault()


def test_a_learned_baseline_survives_a_restart_and_one_command_goes_back(plant, model):
    plant.start({"pump": burst_machine("pump", model=model)})
    with pytest.raises(StethosError, match="no earlier model"):
        plant.control.command("pump", RevertBaseline())
    learn(plant, loudness=3)
    assert plant.control.episodes("pump") == []
    plant.restart()
    assert score_of(plant, loudness=3) < 2 < score_of(plant)
    plant.control.command("pump", RevertBaseline())
    assert model_of(plant).origin == "config"
    assert score_of(plant) < 2 < score_of(plant, loudness=3)

    for _ in range(2):
        learn(plant)
    wait_for(lambda: len(list((plant.folder / "state/models/pump").iterdir())) == 2, "old baselines to go")

    learn_hum(model, loudness=9)
    wait_for(lambda: model_of(plant).origin == "config", "the newly written model to take over")
    assert score_of(plant, loudness=9) < 2


def test_an_open_alarm_is_learned_over_only_by_force_and_stays_meanwhile(plant, model, caplog):
    plant.start({"pump": burst_machine("pump", model=model)})
    plant.send(loudness=5)
    raised = plant.event(state="raised", severity="critical")
    with pytest.raises(StethosError, match=r"open alarm.*above baseline.*--force"):
        plant.control.command("pump", LearnBaseline())
    plant.control.command("pump", LearnBaseline(seconds=3600, force=True))
    plant.send(200, loudness=5)
    assert plant.summary().state == "critical"
    assert "the learning was forced, over this alarm: Channel 1" in caplog.text

    learn(plant, force=True, loudness=5)
    plant.send(120, loudness=5)
    cleared = plant.event(state="cleared", episode=raised["id"])
    assert "no sign of a repair" in cleared["message"]


def test_a_plain_defect_is_not_learned_live_and_is_named(plant):
    plant.start({"pump": burst_machine("pump", rpm=1500, bearing=msgspec.to_builtins(BEARING.bearing))})
    plant.control.command("pump", LearnBaseline(seconds=1))
    plant.send(samples=running(21) + strikes(21, OUTER_RACE_HZ))
    assert "outer-race line at 90 Hz" in plant.wait_for_problem("No baseline was learned")
    assert (plant.summary().learning, model_of(plant)) == (None, None)


def test_a_baseline_that_does_not_load_at_one_start_is_kept_and_tried_again(plant, tmp_path):
    plant.start({"pump": burst_machine("pump", unit="g")})
    learn(plant)
    plant.stop()
    (plant.folder / "state/models").rename(tmp_path / "away")
    plant.start()
    plant.wait_for_problem("learned baseline does not load")
    plant.send(loudness=5)
    assert plant.summary().state == "sensor"
    plant.restart()
    (tmp_path / "away").rename(plant.folder / "state/models")
    wait_for(lambda: not plant.control.status().problems)
    assert model_of(plant).origin == "learned"
    plant.raise_fault()


@pytest.mark.parametrize("trouble", ["truncated", "not mounted"])
def test_a_model_that_does_not_load_at_start_troubles_its_machine_alone(plant, model, tmp_path, trouble):
    late = learn_hum(tmp_path / "mount/model", facts=Facts(unit="g", scale=100))
    machines = {"pump": burst_machine("pump", model=late), "fan": burst_machine("fan", model=model)}
    plant.start(machines)
    plant.stop()
    whole = shutil.copytree(late, tmp_path / "whole")
    if trouble == "truncated":
        os.truncate(late / "model.onnx", 100)
    else:
        shutil.rmtree(late.parent)
    plant.start()
    assert "does not load" in plant.event(alarm="sensor", state="raised")["message"]
    plant.wait_for_problem("pump: Its model does not load")
    plant.raise_fault("fan")
    plant.reload(machines | {"new": burst_machine("new")})
    plant.send()
    plant.event(alarm="vibration", state="raised")  # by the unit and scale that the model had

    shutil.copytree(whole, late, dirs_exist_ok=True)
    wait_for(lambda: not plant.control.status().problems)
    plant.raise_fault()
    plant.event(alarm="sensor", state="cleared")


@pytest.mark.parametrize("how", ["reload", "restart"])
def test_the_episodes_of_a_removed_machine_end_with_the_reason(plant, model, how):
    plant.start({"pump": burst_machine("pump", model=model)})
    raised = plant.raise_fault()
    renamed = {"pump-1": burst_machine("pump", model=model)}
    if how == "reload":
        plant.reload(renamed)
    else:
        plant.stop()
        plant.start(renamed)
    assert "removed from the config" in plant.event(state="cleared", episode=raised["id"])["message"]
    wait_for(lambda: plant.heard.on("stethos/test/pump/alarm/fault")[-1].payload == b"")
    plant.reload({"pump": burst_machine("pump", model=model)})
    assert (plant.summary().state, len(plant.heard.on("stethos/test/pump/event"))) == ("waiting", 2)


def test_a_bad_model_is_refused_and_the_old_one_keeps_scoring(plant, model):
    plant.start({"pump": burst_machine("pump", model=model)})
    plant.send()
    (model / "model.onnx").write_bytes(b"junk")
    plant.wait_for_problem("damaged")
    learn_hum(model, channels=3)
    plant.wait_for_problem("does not fit pump")
    raised = plant.raise_fault()

    learn_hum(model, loudness=3)
    wait_for(lambda: not plant.control.status().problems)
    plant.send(120, loudness=3)
    assert plant.event(state="cleared")["episode"] == raised["id"]


def test_a_reload_touches_only_the_machines_that_changed(plant, model):
    machines = {name: burst_machine(name, model=model) for name in ("pump", "fan", "old")}
    plant.start(machines)
    plant.raise_fault("old")
    plant.raise_fault("fan")
    plant.send(15, loudness=3)
    port = free_port()
    changed = {"fan": machines["fan"] | {"sensitivity": "low"}, "new": burst_machine("new", model=model)}
    plant.reload({"pump": machines["pump"], **changed}, web={"port": port})

    assert len(plant.control.spectrogram("pump")[0].times_s) == 15
    assert plant.summary("pump").score is not None
    assert (plant.summary("fan").state, plant.summary("fan").score_limit > 1) == ("warning", True)
    plant.raise_fault("new")
    wait_for(lambda: plant.heard.on("stethos/test/old/alarm/fault")[-1].payload == b"")
    wait_for(lambda: str(port) in plant.agent.web.url)


@pytest.mark.parametrize(
    ("machine", "settings", "cause"),
    [
        ({"rmp": 1}, {}, "rmp"),
        ({"model": "nowhere"}, {}, "no model"),
        ({}, {"state_dir": "other"}, "Restart"),
    ],
)
def test_a_bad_config_is_refused_and_the_old_one_goes_on(plant, model, machine, settings, cause):
    good = {"pump": burst_machine("pump", model=model)}
    plant.start(good)
    plant.configure({"other": good["pump"] | machine}, **settings)
    plant.agent.reload(plant.config)
    assert cause in plant.wait_for_problem("was not reloaded")
    plant.heard.wait_for("stethos/test/health", ok=False)
    plant.raise_fault()
    plant.reload(good)
    assert plant.control.status().problems == ()
