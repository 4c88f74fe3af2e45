"""Damage to the state folder costs only what it touches, and is reported."""

import os
import random
import shutil
import sqlite3
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from edge_agent.control import Acknowledge, LabelAlarm, LearnBaseline
from edge_agent.store.history import History
from edge_agent.store.records import MachineRecord
from edge_agent.store.state import StateStore
from tests.support.agent import an_event, burst_machine
from tests.support.broker import Broker, wait_for
from tests.support.damage import HARMS, flip, flip_a_bit
from tests.support.events import delivered, stored
from tests.support.plant import Plant

EVENTS = [an_event(f"event-{number}") for number in range(3)]
RECORDS = {name: MachineRecord(name.encode() * 20) for name in ("pump", "fan")}
MACHINES = {name: burst_machine(name, unit="g") for name in ("pump", "fan")}
STORED = [
    "state.db",
    "state.db-journal",
    "unsent.json",
    "history.db",
    "evidence/pump/*.wav",
    "evidence/pump/*.npz",
    "models/pump/*/model.onnx",
    "models/pump/*/manifest.json",
    "models/pump/*/healthy.features.npz",
    "models/fan/learning.features.npz",
]


def filled(folder):
    folder.mkdir(exist_ok=True)
    state = StateStore(folder)
    state.commit()
    state.events.backlog("mqtt")
    state.records.update(RECORDS)
    state.labels["pump", "event-0"] = "rub"
    state.notes["client_id"] = "stethos1"
    state.mark_read("pump", "a.wav")
    stored(state, *EVENTS)
    return state


@pytest.mark.parametrize("seed", range(4))
def test_no_flipped_bit_stops_the_store_or_loses_an_event_uncounted(tmp_path, seed):
    filled(tmp_path / "whole").database.close()
    choices, kept_all = random.Random(seed), 0
    for trial in range(100):
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(trial))
        if trial < 25:
            flip(folder / "state.db", 25 * seed + trial, choices.randrange(8))
        else:
            flip_a_bit(folder / "state.db", choices)
        state = StateStore(folder)
        unsent, records = delivered(state), dict(state.records)
        assert unsent == [each for each in EVENTS if each in unsent]
        assert len(unsent) + state.events.lost == len(EVENTS)
        assert records.items() <= RECORDS.items()
        assert state.database.damage or (unsent, records) == (EVENTS, RECORDS)
        kept_all += unsent == EVENTS

        stored(state, later := an_event("later"))
        state.database.close()
        again = StateStore(folder)
        assert (state.trouble, again.database.damage, delivered(again)) == (None, None, [later])
    assert kept_all > 33


@pytest.mark.parametrize(
    "text", [b'"id":"event-1', b"pumppump", b"KEY, record", b"journal_by_alarm", b"awaited_by"]
)
def test_a_flip_in_an_event_a_record_an_index_or_a_name_leaves_the_rest(tmp_path, text):
    filled(tmp_path / "whole").database.close()
    content = (tmp_path / "whole/state.db").read_bytes()
    places = [at for at in range(len(content)) if content.startswith(text, at)][:12]
    assert places
    kept = [each for each in EVENTS if each.id.encode() not in text]
    for at in places:
        folder = shutil.copytree(tmp_path / "whole", tmp_path / str(at))
        flip(folder / "state.db", at + len(text) - 1, 1)
        state = StateStore(folder)
        assert (delivered(state), state.events.lost) == (kept, len(EVENTS) - len(kept))
        assert (state.labels["pump", "event-0"], state.records["fan"]) == ("rub", RECORDS["fan"])


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 0), os.unlink], ids=["emptied", "deleted"])
def test_the_events_in_a_database_that_is_gone_at_start_are_counted(tmp_path, harm):
    filled(tmp_path).database.close()
    harm(tmp_path / "state.db")
    state = StateStore(tmp_path)
    assert (state.events.lost, delivered(state)) == (3, [])
    assert "3 unsent event(s) were lost" in state.problems[-1]
    state.commit()
    harm(tmp_path / "state.db")
    assert StateStore(tmp_path).events.lost == 3


def test_a_database_that_is_deleted_while_in_use_comes_back_whole(tmp_path):
    state = filled(tmp_path / "state")
    shutil.rmtree(tmp_path / "state")
    assert state.changed
    state.commit()
    again = StateStore(tmp_path / "state")
    assert (delivered(again), again.records, again.events.of("pump")) == (EVENTS, RECORDS, EVENTS)
    assert again.is_read("pump", "a.wav")
    assert "was deleted" in state.database.damage


@contextmanager
def read_only(folder):
    """Root ignores permissions, so it acts as an unprivileged user meanwhile."""
    paths = [folder, *folder.iterdir()]
    for path in paths:
        path.chmod(0o555)
    is_root = os.geteuid() == 0
    os.seteuid(65534 if is_root else os.geteuid())
    try:
        yield
    finally:
        os.seteuid(os.getuid())
        for path in paths:
            path.chmod(0o755)


@pytest.mark.parametrize("has_state", [True, False])
def test_a_disk_that_is_read_only_at_start_is_written_once_it_can_be(has_state):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if has_state:
            filled(folder).database.close()
        with read_only(folder):
            state = StateStore(folder)
            state.events.backlog("mqtt")
            stored(state, later := an_event("later"))
            assert "cannot be written" in state.trouble
        state.commit()
        assert (state.trouble, state.database.damage) == (None, None)
        assert delivered(StateStore(folder)) == [*EVENTS * has_state, later]


def test_history_keeps_what_can_be_read_of_it(tmp_path):
    history = History(tmp_path, 1e9)
    for time_s in range(0, 20_000, 10):
        history.add("pump", time_s, 1.0, 2.0)
    history.save()
    history.database.close()
    with (tmp_path / "history.db").open("r+b") as file:
        file.seek(12 * 4096)
        file.write(bytes(range(256)) * 16)
    history = History(tmp_path, 1e9)
    history.database.verify()
    history.add("pump", 20_000, 1.0, 2.0)
    history.save()
    assert "was damaged" in history.database.damage
    assert 1700 < len(History(tmp_path, 1e9).read("pump")) < 2001


@pytest.fixture(scope="module")
def used_folder(tmp_path_factory):
    """A state folder with one of everything: a learned baseline, learning, an open alarm and its evidence."""
    folder = tmp_path_factory.mktemp("used")
    with Broker(folder) as broker:
        plant = Plant(folder, broker)
        plant.start(MACHINES)
        for name, seconds in (("pump", 60), ("fan", 3600)):
            plant.control.command(name, LearnBaseline(seconds=seconds))
            plant.send(name=name)
        wait_for(lambda: plant.summary().learning is None)
        plant.raise_fault()
        plant.control.command("pump", Acknowledge())
        plant.control.command("pump", LabelAlarm(label="rub"))
        plant.stop()
    return folder / "state"


@pytest.mark.parametrize("running", [False, True], ids=["at rest", "while running"])
@pytest.mark.parametrize("harm", HARMS, ids=lambda harm: harm.__name__)
@pytest.mark.parametrize("pattern", STORED)
def test_whatever_befalls_a_stored_file_the_agent_runs_and_alarms(plant, used_folder, pattern, harm, running):
    state = shutil.copytree(used_folder, plant.folder / "state")
    (path,) = state.glob(pattern)
    if running:
        plant.start(MACHINES)
    harm(path, random.Random(f"{pattern} {running}"))
    if not running:
        plant.start(MACHINES)
    for name in MACHINES:
        plant.send(name=name, loudness=80)
        plant.event(name, alarm="vibration", state="raised")
    plant.restart()
    for name in MACHINES:
        plant.send(name=name, loudness=80)
        assert plant.summary(name).state == "critical"
        assert plant.control.episodes(name)
        assert plant.control.history(name)


def test_an_open_alarm_and_a_baseline_outlive_the_loss_of_their_record(plant, used_folder):
    state = shutil.copytree(used_folder, plant.folder / "state")
    with closing(sqlite3.connect(state / "state.db")) as database, database:
        database.execute("UPDATE machines SET record = x'00' || record WHERE name = 'pump'")
    plant.start(MACHINES)
    plant.wait_for_problem("was damaged")
    (alarm,) = plant.summary().alarms
    assert (alarm.phase, plant.control.machine("pump").model.origin) == ("acknowledged", "learned")
    plant.send(120)
    plant.event(state="cleared", episode=alarm.episode)
