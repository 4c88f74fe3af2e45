"""A private PulseAudio server with virtual microphones, which PortAudio sees as ALSA devices."""

import ctypes.util
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.broker import wait_for
from tests.support.cli import program

RATE_HZ = 48_000


class SoundServer:
    """`microphones` gives each name its channel count. Run whatever should hear them with `environment`."""

    def __init__(self, **microphones):
        self._programs = {name: program(name) for name in ("pulseaudio", "pactl", "paplay")}
        if not ctypes.util.find_library("portaudio"):
            pytest.skip("libportaudio2 is not installed")
        if not list(Path("/usr/lib").glob("*/alsa-lib/libasound_module_pcm_pulse.so")):
            pytest.skip("libasound2-plugins is not installed")
        self._microphones = microphones
        self._home = tempfile.TemporaryDirectory(prefix="pulse")  # a socket's path must be short
        home = self._home.name
        self.environment = {"HOME": home, "XDG_RUNTIME_DIR": home, "PULSE_SERVER": f"unix:{home}/socket"}
        Path(home, ".asoundrc").write_text(
            "".join(f'pcm.{name} {{ type pulse; device "{name}.monitor" }}\n' for name in microphones)
        )
        self._server = None
        self._players = []

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        for player in self._players:
            player.kill()
            player.wait()
        self.kill()
        self._home.cleanup()

    def start(self):
        modules = [f"module-native-protocol-unix socket={self._home.name}/socket auth-anonymous=1"]
        modules += [
            f"module-null-sink sink_name={name} rate={RATE_HZ} channels={channels} format=s16le norewinds=1"
            for name, channels in self._microphones.items()
        ]
        options = ["-n", "--daemonize=no", "--exit-idle-time=-1", "--use-pid-file=no", "--disable-shm=yes"]
        options += ["--realtime=no", "--high-priority=no", *(f"--load={module}" for module in modules)]
        self._server = self._run("pulseaudio", *options)
        wait_for(lambda: self._run("pactl", "info").wait() == 0)

    def kill(self):
        self._server.kill()
        self._server.wait()

    def freeze(self):
        self._server.send_signal(signal.SIGSTOP)

    def thaw(self):
        self._server.send_signal(signal.SIGCONT)

    def unplug(self, name):
        module = 1 + list(self._microphones).index(name)
        assert self._run("pactl", "unload-module", str(module)).wait() == 0

    def play(self, name, path):
        self._players.append(self._run("paplay", "--device", name, str(path)))
        return self._players[-1]

    def _run(self, name, *arguments):
        return subprocess.Popen(
            [self._programs[name], *arguments],
            env=os.environ | self.environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
