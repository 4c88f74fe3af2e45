"""Changing the config and the models under a running agent."""

import pytest

from edge_agent.control import LearnBaseline, RevertBaseline
from edge_agent.errors import StethosError
from tests.support.agent import burst_machine, learn_hum
from tests.support.broker import free_port, wait_for


def model_of(plant):
    return plant.control.machine("pump").model


def learn(plant, **signal):
    plant.control.command("pump", LearnBaseline(seconds=60))
    wait_for(
        lambda: (
            plant.send(30, **signal)
            or plant.summary().learning in (None,)
            or plant.summary().learning.done_s == 60
        )
    )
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


def test_too_little_to_learn_from_is_reported_and_the_old_model_returns(plant, model):
    plant.start({"pump": burst_machine("pump", model=model)})
    plant.control.command("pump", LearnBaseline(seconds=0.5))
    wait_for(lambda: plant.send(1) or plant.summary().learning is None)
    assert "needs at least" in plant.wait_for_problem("No baseline was learned")
    plant.raise_fault()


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
