"""What every kind of source owes its machine. A new kind needs a case here."""

import contextlib
import os
import socket
import sys
import threading
import time
import tty
import typing

import numpy as np
import pytest
import soundfile

from edge_agent.signal import Block, Trouble
from edge_agent.sources.kinds import SourceSettings, folder
from tests.support.broker import free_port, wait_for
from tests.support.iio import stand_in_accelerometer
from tests.support.pulse import SoundServer

RATE_HZ = 400
LINES = b"".join(b"%d\n" % (number % 7) for number in range(RATE_HZ // 20))
KINDS = [kind.__struct_config__.tag for kind in typing.get_args(SourceSettings)]


class Cases:
    """For each kind: the settings of a working sensor, and a function that makes it send."""

    def __init__(self, bench, path, monkeypatch, undo):
        self._bench, self._path, self._monkeypatch, self._undo = bench, path, monkeypatch, undo

    def files(self):
        soundfile.write(self._path / "a.wav", np.linspace(-0.5, 0.5, RATE_HZ), RATE_HZ)
        return {"path": str(self._path), "loop": True}, lambda: None

    def folder(self):
        self._monkeypatch.setattr(folder, "SETTLE_S", 0)
        self.files()
        return {"path": str(self._path)}, lambda: None

    def command(self):
        script = f"import os, time\nwhile True: os.write(1, {LINES!r}); time.sleep(0.05)"
        return {"command": [sys.executable, "-c", script]}, lambda: None

    def serial(self):
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        for end in (ours, theirs):
            self._undo.callback(os.close, end)
        return {"port": os.ttyname(theirs)}, lambda: os.write(ours, LINES)

    def udp(self):
        port, sender = free_port(), self._undo.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        return {"port": port}, lambda: sender.sendto(LINES, ("127.0.0.1", port))

    def mqtt(self):
        return {"topic": "t"}, lambda: self._bench.topics["t"](b"[1, 2, 3]", False)

    def iio(self):
        _, device = stand_in_accelerometer(self._path, self._monkeypatch)
        self._undo.enter_context(device)
        return {"device": "adxl355"}, lambda: device.write(bytes(12))

    def microphone(self):
        server = self._undo.enter_context(SoundServer(vmic=2))
        for name, value in server.environment.items():
            self._monkeypatch.setenv(name, value)
        return {"device": "vmic"}, lambda: None


@pytest.fixture
def cases(bench, tmp_path, monkeypatch):
    with contextlib.ExitStack() as undo:
        yield Cases(bench, tmp_path, monkeypatch, undo)
        bench.hub.close()


@pytest.mark.parametrize("kind", KINDS)
def test_it_delivers_picked_and_dated_blocks_and_leaves_nothing_running(bench, cases, kind):
    settings, send = getattr(cases, kind)()
    threads = set(threading.enumerate())
    received = bench.attach({"kind": kind, **settings}, remembered={"rate": RATE_HZ}, channel=(1,), unit="g")
    wait_for(lambda: (send(), received.of(Block))[1], lambda: received)
    bench.hub.close()

    block = received.of(Block)[0]
    assert (block.samples.dtype, block.samples.shape[1:]) == (np.float32, (1,))
    assert block.stream.rate_hz
    assert block.stream.channels[0].unit
    assert block.time_s == pytest.approx(time.time(), abs=120)
    wait_for(lambda: set(threading.enumerate()) <= threads and not bench.topics, threading.enumerate)


MISSING = {
    "files": {"path": "/nonexistent"},
    "folder": {"path": "/nonexistent"},
    "command": {"command": ["/nonexistent"]},
    "serial": {"port": "/nonexistent"},
    "iio": {"device": "nonexistent"},
    "microphone": {"device": "nonexistent"},
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_sensor_that_is_missing_or_sends_nonsense_is_trouble_with_a_repair(bench, cases, kind):
    settings, _ = getattr(cases, kind)()
    with socket.socket(type=socket.SOCK_DGRAM) as squatter:
        if kind == "udp":
            squatter.bind(("127.0.0.1", settings["port"]))
        received = bench.attach({"kind": kind, **settings, **MISSING.get(kind, {})}, rate=RATE_HZ)
        if kind == "mqtt":
            bench.topics["t"](b"nonsense", False)
        trouble = wait_for(lambda: received.of(Trouble))[0]
    assert not received.of(Block)
    assert trouble.error.cause
    assert trouble.error.repair
    assert "failed:" not in trouble.message
    assert "--" not in trouble.message
