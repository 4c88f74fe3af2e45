"""From a sensor's samples to a subscriber, and what people then do with an alarm."""

import numpy as np
import pytest
import soundfile
from jinja2 import Template

from edge_agent.control import Acknowledge, LabelAlarm, Shelve, UnknownError, Unshelve
from edge_agent.errors import StethosError
from edge_agent.store.state import StateStore
from tests.support.agent import RATE_HZ, burst_machine, hum, learn_hum, write_wav
from tests.support.broker import wait_for
from tests.support.events import delivered


@pytest.fixture
def pump(model):
    return {"pump": burst_machine("pump", model=model)}


def retained(broker, topic):
    message = broker.subscribe(topic).wait_for(topic)
    assert message.retained
    return message.json


def test_a_fault_is_published_as_an_event_a_retained_state_and_metrics(plant, pump):
    plant.start(pump | {"fan": burst_machine("fan", baseline="off")})
    assert [each.state for each in plant.control.overview()] == ["waiting", "waiting"]
    plant.send(name="fan")
    plant.send()
    assert plant.heard.wait_for("stethos/test/pump/metrics", state="normal").json["score"] < 1.5

    event = plant.raise_fault()
    assert (event["type"], event["machine"], event["severity"]) == ("event", "pump", "warning")
    plant.heard.wait_for("stethos/test/pump/alarm/fault", state="raised")
    assert retained(plant.broker, "stethos/test/pump/alarm/fault")["episode"] == event["id"]
    assert retained(plant.broker, "stethos/test/fan/alarm/fault")["state"] == "cleared"
    assert [(each.name, each.state) for each in plant.control.overview()] == [
        ("pump", "warning"),
        ("fan", "unjudged"),
    ]
    assert plant.control.status().problems == ()
    assert max(point.score_peak for point in plant.control.history("pump")) > 1
    assert len(plant.control.spectrogram("pump")[0].levels_db) == 80
    assert plant.control.spectra("pump")[0].steady.baseline_db


def test_an_alarm_and_what_was_done_about_it_survive_a_restart(plant, pump):
    plant.start(pump)
    raised = plant.raise_fault()
    plant.control.command("pump", Acknowledge(note="on my way"))
    plant.control.command("pump", LabelAlarm(label="loose foot"))
    plant.restart()
    plant.send(loudness=3)

    assert plant.summary().alarms[0].phase == "acknowledged"
    (episode,) = plant.control.episodes("pump")
    assert (episode.id, episode.label) == (raised["id"], "loose foot")
    assert [event.state for event in episode.events] == ["raised", "acknowledged", "labelled"]
    assert plant.control.history("pump")
    plant.send(120)
    assert plant.event(state="cleared")["episode"] == raised["id"]


def test_events_wait_on_disk_while_the_broker_is_away(plant, pump):
    plant.start(pump)
    plant.raise_fault()
    plant.broker.stop()
    (waiting,) = plant.control.command("pump", Acknowledge())
    plant.wait_for_problem("broker")
    plant.stop()
    plant.broker.start()
    plant.heard = plant.broker.subscribe()
    plant.start()
    assert plant.event(state="acknowledged")["id"] == waiting.id
    plant.stop()
    assert delivered(StateStore(plant.folder / "state")) == []


def test_a_shelf_ends_by_the_clock_and_then_shows_what_it_hid(plant, pump):
    plant.start(pump)
    plant.control.command("pump", Shelve(for_s=3600))
    plant.send(loudness=3)
    plant.control.command("pump", Shelve(for_s=0.1))
    plant.event(state="raised")
    states = [message.json["state"] for message in plant.heard.on("stethos/test/pump/event")]
    assert states == ["shelved", "shelved", "unshelved", "raised"]


def test_an_acknowledgement_covers_only_the_event_that_was_seen(plant, model):
    plant.start({"pump": burst_machine("pump", model=model)})
    raised = plant.raise_fault()
    plant.send(loudness=6)
    escalated = plant.event(state="escalated")
    with pytest.raises(StethosError, match="has news since"):
        plant.control.command("pump", Acknowledge(event=raised["id"]))
    assert plant.summary().alarms[0].phase == "unacknowledged"
    plant.control.command("pump", Acknowledge(event=escalated["id"]))
    assert plant.summary().alarms[0].phase == "acknowledged"


def test_an_alarm_that_begins_under_a_shelf_keeps_the_evidence_of_its_beginning(plant, model):
    plant.start({"pump": burst_machine("pump", model=model, keep_waveform=True)})
    plant.control.command("pump", Shelve(for_s=3600))
    plant.send(samples=(onset := hum(40, loudness=3, seed=100)))
    plant.send(loudness=3)
    plant.control.command("pump", Unshelve())
    (episode,) = wait_for(lambda: [each for each in plant.control.episodes("pump") if each.has_features])
    clip, _ = soundfile.read(plant.control.clip("pump", episode.id), dtype="float32")
    assert clip[:RATE_HZ].tobytes() in onset.tobytes()


def test_an_earlier_episode_can_be_labelled(plant, pump):
    plant.start(pump)
    first = plant.raise_fault()
    plant.send(120)
    plant.send(loudness=3)
    (event,) = plant.control.command("pump", LabelAlarm(label="false alarm", episode=first["id"]))
    assert event.episode == first["id"]
    assert [each.label for each in plant.control.episodes("pump")] == [None, "false alarm"]


def test_a_command_that_would_change_nothing_is_refused(plant, pump):
    plant.start(pump)
    for command in (Acknowledge(), Unshelve(), LabelAlarm(label="x"), LabelAlarm(label="x", episode="../1")):
        with pytest.raises(StethosError, match="pump"):
            plant.control.command("pump", command)
    for ask in (plant.control.machine, plant.control.history, plant.control.episodes):
        with pytest.raises(UnknownError):
            ask("nobody")
    with pytest.raises(UnknownError):
        plant.control.clip("pump", "../../state")


def test_commands_over_mqtt_are_obeyed_only_when_switched_on_and_never_when_retained(plant, pump, caplog):
    topic, shelve = "stethos/test/pump/command", {"action": "shelve", "for_s": 60}
    plant.broker.publish(topic, shelve, retain=True)
    plant.start(pump)
    plant.broker.publish(topic, shelve)
    plant.raise_fault()

    plant.reload(pump, mqtt={"commands": True})
    plant.broker.publish(topic, shelve, retain=True)
    for junk in (
        b"\xff",
        "[" * 5000,
        {"action": "learn"},
        {"action": "label", "label": "../x"},
        shelve | {"for_s": 1e99},
    ):
        plant.broker.publish(topic, junk)
    plant.broker.publish(topic, {"action": "acknowledge", "note": "seen\nforged line"})
    plant.event(state="acknowledged")
    assert [message.json["state"] for message in plant.heard.on("+/+/+/event")] == ["raised", "acknowledged"]
    assert caplog.text.count("was refused") == 5
    assert "\nforged" not in caplog.text


def test_silence_raises_the_sensor_alarm_and_data_clears_it(plant, model, monkeypatch):
    monkeypatch.setattr("edge_agent.sources.source.CONTINUOUS_SILENCE_S", 1.0)
    plant.start({"pump": burst_machine("pump", model=model, every=0.1)})
    assert "No data" in plant.event(alarm="sensor", state="raised")["message"]
    assert plant.heard.wait_for("stethos/test/pump/metrics", state="sensor").json["score"] is None
    plant.send()
    plant.event(alarm="sensor", state="cleared")
    wait_for(lambda: len(plant.control.episodes("pump")) == 2, "the next silence")
    assert (plant.summary().state, plant.summary().score) == ("sensor", None)


def test_a_stream_that_does_not_fit_its_model_is_a_sensor_alarm_on_that_machine_alone(plant, pump, tmp_path):
    plant.start(pump | {"fan": burst_machine("fan", model=learn_hum(tmp_path / "three", channels=3))})
    plant.send(name="fan")
    assert "channel" in plant.event("fan", alarm="sensor", state="raised")["message"]
    plant.raise_fault()


def test_the_plant_can_say_that_a_machine_is_stopped_but_not_for_ever(plant, model):
    told = {"topic": "plc/drive", "key": "drive.rpm", "valid_for_s": 3600}
    machine = burst_machine("pump", model=model, rpm=1500, rpm_from=told, running_from={"topic": "plc/on"})
    plant.start({"pump": machine})
    for topic, payload, rpm, state in [
        ("plc/drive", {"drive": {"rpm": -900}}, 900, "normal"),
        ("plc/drive", {"drive": {"rpm": 0}}, 1500, "stopped"),
        ("plc/drive", {"drive": "NaN"}, 1500, "normal"),
        ("plc/on", "OFF", 1500, "stopped"),
    ]:
        plant.heard.publish(topic, payload)
        noise = np.random.default_rng(len(topic)).normal(0, 0.008, 10 * RATE_HZ).astype(np.float32)
        plant.send(samples=noise if state == "stopped" else None)
        assert (plant.control.machine("pump").rpm, plant.summary().state) == (rpm, state)
        assert (plant.summary().score is None) == (state == "stopped")

    plant.reload({"pump": machine | {"running_from": {"topic": "plc/on", "valid_for_s": 1e-9}}})
    plant.broker.publish("plc/on", "OFF")
    plant.raise_fault()


def test_each_file_of_a_folder_is_scored_once_across_restarts(plant, model, quick_folders):
    write_wav(plant.folder / "inbox/first.wav", hum(3))
    plant.start({"pump": {"source": {"kind": "folder", "path": "inbox"}, "model": model}})
    wait_for(
        lambda: StateStore(plant.folder / "state", read_only=True).database.read("SELECT 1 FROM files_read")
    )
    plant.stop()
    write_wav(plant.folder / "inbox/second.wav", hum(5, seed=1))
    plant.start()
    assert wait_for(lambda: plant.summary().signal_s) == 5


def test_a_file_whose_name_is_not_utf_8_raises_its_alarm(plant, model):
    loud = write_wav(plant.folder / "inbox/a.wav", hum(40, loudness=3))
    loud.rename(loud.with_name("k\udcfchler.wav"))
    source = {"kind": "files", "path": "inbox", "speed": "max"}
    plant.start({"pump": {"source": source, "model": model}})
    assert plant.event(state="raised")["recording"].endswith("hler.wav")


def test_recordings_that_have_ended_do_not_look_healthy(plant, model):
    source = {"kind": "files", "path": write_wav(plant.folder / "a.wav", hum(5)), "speed": "max"}
    plant.start({"pump": {"source": source, "model": model}})
    assert "end" in wait_for(lambda: plant.control.machine("pump").note)
    assert (plant.summary().state, plant.summary().signal_s) == ("waiting", 5)


def test_home_assistant_is_told_when_asked_and_again_when_it_starts(plant, pump):
    def announcements():
        return plant.heard.on("homeassistant/device/+/config")

    plant.start(pump)
    assert not announcements()
    plant.reload(pump | {"Kühler 2": burst_machine("k")}, mqtt={"home_assistant": True})
    wait_for(lambda: len(announcements()) == 2)
    plant.raise_fault()
    plant.heard.wait_for("stethos/test/pump/metrics")
    device = announcements()[0].json
    assert all(message.topic.isascii() and " " not in message.topic for message in announcements())
    assert (device["device"]["name"], device["availability_topic"]) == ("pump", "stethos/test/status")
    assert all(
        plant.heard.on(each["state_topic"]) and each["unique_id"] for each in device["components"].values()
    )
    alarm = device["components"]["fault_alarm"]
    state = plant.heard.wait_for(alarm["state_topic"], state="raised").json
    assert Template(alarm["value_template"]).render(value_json=state) == "ON"

    plant.broker.publish("homeassistant/status", "online")
    wait_for(lambda: len(announcements()) == 4)
    plant.reload(pump)
    assert [each.payload for each in wait_for(lambda: announcements()[5:] and announcements()[4:])] == [
        b"",
        b"",
    ]


def test_a_reload_that_shortens_the_period_of_metrics_does_not_wait_out_the_old_one(plant, model):
    machines = {"pump": burst_machine("pump", model=model)}
    plant.start(machines, mqtt={"metrics_every_s": 1e9})
    plant.send()
    plant.heard.wait_for("stethos/test/pump/metrics")
    plant.reload(machines, mqtt={"metrics_every_s": 0.5})
    wait_for(lambda: sum(each.topic.endswith("/metrics") for each in plant.heard.messages) > 1, timeout_s=20)
