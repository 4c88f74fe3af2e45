"""What a release stored must always open whole. The samples were written once, from simulated signal."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from edge_agent.config.loading import load_config
from edge_agent.daemon.agent import Agent
from edge_agent.signal import Context
from edge_agent.store.history import History
from edge_agent.store.state import StateStore
from tests.support.broker import Broker, wait_for
from tests.support.cli import json_lines, stethos
from tests.support.events import delivered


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
        with Agent(load_config(config)) as agent:
            wait_for(lambda: agent.control.status().connected)
            assert (agent.control.episodes("pump")[0], agent.control.status().problems) == (episode, ())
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


def test_history_is_upgraded_whole_and_then_takes_a_context(stored):
    with closing(sqlite3.connect(stored / "state/history.db")) as database:
        before = database.execute(
            "SELECT time_s, score_sum / scores FROM points WHERE step_s = 10"
        ).fetchall()
    history = History(stored / "state", 1e9)
    assert [(point.time_s, point.score) for point in history.read("pump")] == before
    history.add("pump", before[-1][0] + 10, 1.0, None, Context(1480))
    history.save()
    history = History(stored / "state", 1e9)
    history.database.verify()
    *earlier, added = history.read("pump")
    assert [(point.time_s, point.score) for point in earlier] == before
    assert (added.rpm, history.database.damage) == (1480, None)


def test_an_unsent_event_that_the_journal_had_dropped_is_kept_too(stored):
    with closing(sqlite3.connect(stored / "state/state.db")) as database, database:
        database.execute("DELETE FROM journal WHERE place = (SELECT min(place) FROM journal)")
    StateStore(stored / "state").commit()
    state = StateStore(stored / "state")
    unsent = delivered(state)
    assert [event.state for event in unsent] == ["raised", "acknowledged", "labelled"]
    assert (state.events.of("pump"), state.problems) == (unsent, [None] * 3)
    assert not (stored / "state/state.damaged").exists()
