import signal
import subprocess

import numpy as np
import pytest

from edge_agent.asset import NOT_TOLD, Asset, Facts
from edge_agent.recordings import open_recording
from edge_agent.recordings.dataset import find_dataset
from edge_agent.signal import Block, Channel
from tests.support.agent import RATE_HZ, burst_machine, hum, write_config, write_wav
from tests.support.broker import Broker, wait_for
from tests.support.cli import STETHOS, refusal, stethos


def config_playing(folder, samples, speed="max", **settings):
    source = {"kind": "files", "path": write_wav(folder / "played.wav", samples), "speed": speed}
    return write_config(folder, {"pump": {"source": source, **settings}})


def samples_in(paths, remembered=NOT_TOLD):
    recordings = [open_recording(str(path), Asset.of(NOT_TOLD, remembered)) for path in paths]
    return np.concatenate(
        [item.samples for each in recordings for item in each.read(0) if isinstance(item, Block)]
    )


def test_recordings_keep_their_unit_and_scale_in_the_layout_that_train_reads(tmp_path):
    played = np.stack([hum(100, seed=1), hum(100, seed=2)], axis=1)
    config_playing(tmp_path, played, channel=2, unit="g", scale=64)
    assert "Saved 85.0 s" in stethos("record", "pump", "--seconds", 85, cwd=tmp_path).stdout
    stethos("record", "pump", "--seconds", 2, "--label", "loose foot", cwd=tmp_path)

    dataset = find_dataset(str(tmp_path / "recordings" / "pump"))
    assert {each.label for each in dataset} == {"normal", "loose foot"}
    healthy = [each.path for each in dataset if each.label == "normal"]
    assert len(healthy) == 3
    assert open_recording(healthy[0], Asset()).stream.channels == (Channel(2, None, "g"),)
    expected = 64 * played[: 85 * RATE_HZ, 1:]
    assert np.array_equal(samples_in(healthy, remembered=Facts(scale=64, channel=(2,))), expected)


def test_ctrl_c_keeps_what_was_recorded(tmp_path):
    config_playing(tmp_path, hum(300), speed=1)
    with subprocess.Popen([*STETHOS, "record", "pump"], cwd=tmp_path, stdout=subprocess.PIPE) as recording:
        wait_for(lambda: any(path.stat().st_size > 4000 for path in tmp_path.glob("recordings/*/*/*")))
        recording.send_signal(signal.SIGINT)
        assert recording.wait(60) == 0
    (saved,) = tmp_path.glob("recordings/pump/normal/*")
    assert saved.suffix == ".wav"
    assert len(samples_in([saved])) > 900


@pytest.mark.parametrize("seconds", [2, 20])
def test_a_dead_sensor_is_not_recorded_as_healthy(tmp_path, seconds):
    config_playing(tmp_path, np.zeros(20 * RATE_HZ), speed=20)
    options = ["--config", tmp_path / "stethos.yaml", "--out", tmp_path / "out", "--seconds", seconds]
    assert "flat line" in refusal("record", "pump", *options)
    assert not list(tmp_path.glob("out/*/*"))


def test_a_scale_that_only_the_present_model_knows_would_be_lost_and_is_refused(tmp_path):
    config = config_playing(tmp_path, hum(60), model="model")
    stethos("learn", tmp_path / "played.wav", "--out", tmp_path / "model", "--scale", 16, "--unit", "g")
    assert "`unit: g` and `scale: 16.0`" in refusal(
        "record", "pump", "--config", config, "--out", tmp_path / "out"
    )


@pytest.mark.parametrize(
    ("arguments", "words"), [(["fan"], "Give one of pump"), (["pump", "--label", "../up"], "plain name")]
)
def test_bad_input_is_one_line(tmp_path, arguments, words):
    config = config_playing(tmp_path, hum(1))
    assert words in refusal("record", *arguments, "--config", config, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_bursts_over_mqtt_become_one_file_each(tmp_path):
    with Broker(tmp_path) as broker:
        write_config(tmp_path, {"pump": burst_machine("pump")}, broker=broker)
        sensor = broker.subscribe("unused")
        with subprocess.Popen([*STETHOS, "record", "pump", "--seconds", "3"], cwd=tmp_path) as recording:
            wait_for(lambda: (sensor.publish("in/pump", hum(1).tobytes()), recording.poll() is not None)[1])
    assert recording.returncode == 0
    saved = sorted(tmp_path.glob("recordings/pump/normal/*"))
    assert [samples_in([path]).ravel().tolist() for path in saved] == [hum(1).tolist()] * 3
