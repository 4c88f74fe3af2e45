"""What a release stored must always open whole. The samples were written once, from simulated signal."""

import shutil
from pathlib import Path

import pytest

from edge_agent.config import load_config
from edge_agent.daemon.agent import Agent
from tests.support.broker import Broker
from tests.support.cli import json_lines, stethos


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(Path(__file__).with_name("v1"), tmp_path / "v1")


@pytest.mark.parametrize(
    ("model", "score", "label"), [("learned", 4.198, "unknown"), ("trained", 3.785, "rub")]
)
def test_a_bundle_still_gives_its_answer(stored, model, score, label):
    (result,) = json_lines("replay", stored / "faulty.flac", "--model", stored / model)
    assert (result["score"], result["label"]) == (pytest.approx(score, abs=0.01), label)


def test_the_agent_takes_up_its_alarm_baseline_history_and_unsent_events(stored):
    config = stored / "stethos.yaml"
    (stored / "inbox").mkdir()
    with Broker(stored) as broker:
        subscriber = broker.subscribe("stethos/sample/pump/event")
        config.write_text(config.read_text().replace("1883", str(broker.port)))
        with Agent(load_config(config)) as agent:
            subscriber.wait_for("#", state="labelled")
            machine, (episode,) = agent.control.machine("pump"), agent.control.episodes("pump")
            clip = agent.control.clip("pump", episode.id)
            assert agent.control.history("pump")
    assert [message.json["state"] for message in subscriber.messages] == [
        "raised",
        "acknowledged",
        "labelled",
    ]
    assert (machine.summary.alarms[0].phase, machine.model.origin) == ("acknowledged", "learned")
    assert episode.label == "rub"
    assert json_lines("replay", clip, "--model", stored / "learned")[-1]["label"] == "unknown"


def test_labelled_evidence_still_makes_a_dataset(stored):
    stethos("dataset", "--config", stored / "stethos.yaml", "--out", stored / "dataset")
    stethos("learn", stored / "dataset" / "normal", "--out", stored / "again")
    assert list((stored / "dataset" / "rub").glob("*.features.npz"))
