import contextlib
import os
import re
import sys

import numpy as np
import pytest
import soundfile

from edge_agent.commissioning.inputs import iio_devices, levels, meter
from edge_agent.config.loading import load_config
from edge_agent.sources.kinds.iio import IioSource
from edge_agent.sources.kinds.microphone import MicrophoneSource
from tests.support.agent import hum, write_wav
from tests.support.cli import refusal, stethos
from tests.support.iio import stand_in_accelerometer
from tests.support.pulse import RATE_HZ, SoundServer


def test_devices_shows_each_input_with_its_config_line_and_level(tmp_path):
    tone = 0.1 * np.sqrt(2) * np.sin(2 * np.pi * 1000 * np.arange(120 * RATE_HZ) / RATE_HZ)
    soundfile.write(tmp_path / "tone.wav", tone, RATE_HZ)
    with SoundServer(quiet=1, loud=1) as server:
        server.play("loud", tmp_path / "tone.wav")
        environment = os.environ | server.environment
        listing = stethos("devices", env=environment).stdout
        watched = stethos("devices", "loud", "--seconds", 2, env=environment).stdout
    assert re.search(r"source: \{kind: microphone, device: quiet\}\n.*flat line", listing)
    assert re.search(r"source: \{kind: microphone, device: loud\}\n.*#.* dBFS", listing)
    assert re.search(r"device: pulse\}\n.*\n.*an alias", listing)
    assert "-20.0 dBFS at 48000 Hz" in watched


def test_devices_works_without_portaudio_and_says_how_to_get_it(tmp_path):
    # sounddevice finds PortAudio through this function alone.
    (tmp_path / "sitecustomize.py").write_text(
        "import ctypes.util; ctypes.util.find_library = lambda _: None"
    )
    path = os.pathsep.join([str(tmp_path), *sys.path])
    listing = stethos("devices", env=os.environ | {"PYTHONPATH": path}).stdout
    assert "apt install libportaudio2" in listing
    assert "Serial ports" in listing


def test_an_iio_accelerometer_is_listed_and_metered_in_its_unit(tmp_path, monkeypatch):
    _, device = stand_in_accelerometer(tmp_path, monkeypatch)
    assert iio_devices() == [IioSource(device="adxl355")]
    with device, contextlib.closing(levels(IioSource(device="adxl355"))) as readings:
        device.write((bytes(12) + bytes(8) + (200 << 4).to_bytes(4, "little")) * 100)
        assert "1 m/s2 RMS" in meter(next(readings))[2]


def test_the_config_that_init_writes_passes_check_and_is_never_replaced(tmp_path):
    stethos("init", "--unit", "g", cwd=tmp_path)
    write_wav(tmp_path / "inbox" / "first.wav", hum(3))
    config = tmp_path / "stethos.yaml"
    config.write_text(config.read_text().replace("8750", "0").replace("# vibration", "vibration"))
    assert re.search(r"ok +machine-1 .*mm/s", stethos("check", "--seconds", 60, cwd=tmp_path).stdout)
    assert "exists already" in refusal("init", "--config", config)
    assert "port: 0" in config.read_text()


def test_init_keeps_awkward_names_as_text_and_paths_as_the_user_meant_them(tmp_path):
    device = "USB Audio: - {#1}, 'left'"
    options = ["--machine", "007", "--device", device, "--model", "models/a", "--broker", "127.0.0.1:1884"]
    stethos("init", "--config", "etc/a.yaml", *options, "--channel", 2, "--scale", 1e-5, cwd=tmp_path)
    config = load_config(tmp_path / "etc" / "a.yaml")
    machine = config.machines["007"]
    assert (machine.source, machine.channel, machine.scale) == (MicrophoneSource(device=device), (2,), 1e-5)
    assert machine.model.resolve() == tmp_path / "models" / "a"
    assert config.mqtt.port == 1884


@pytest.mark.parametrize("options", [["--machine", "a/b"], ["--device", "a", "--folder", "b"]])
def test_init_writes_nothing_for_bad_input(tmp_path, options):
    assert refusal("init", "--config", tmp_path / "stethos.yaml", *options).startswith("stethos: ")
    assert not list(tmp_path.iterdir())
