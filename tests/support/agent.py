"""A real `stethos run`, and simulated signals to feed it."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import soundfile

from edge_agent.asset import NOT_TOLD
from edge_agent.learning.collector import FeatureCollector
from edge_agent.learning.fitting import learn_and_save
from edge_agent.monitor.events import AlarmKind, Event, Severity, Transition, moment
from edge_agent.signal import Block, Channel, Stream
from tests.support.broker import wait_for
from tests.support.cli import STETHOS

RATE_HZ = 4000


def hum(seconds, *, loudness=1.0, seed=0, rate_hz=RATE_HZ):
    """A simulated machine. At a `loudness` of 3 it raises a warning on a model of itself."""
    time_s = np.arange(round(seconds * rate_hz)) / rate_hz
    noise = np.random.default_rng(seed).normal(0, 0.01, len(time_s))
    return (loudness * (noise + 0.01 * np.sin(2 * np.pi * 290 * time_s))).astype(np.float32)


def write_wav(path, samples, rate_hz=RATE_HZ):
    """The file appears whole, as a careful logger's does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(unfinished := path.with_suffix(".part"), samples, rate_hz, "FLOAT", format="WAV")
    return unfinished.replace(path)


def write_config(folder, machines, *, broker=None, **settings):
    """An agent called `test`, with its page on a free port. Paths may be given as they are."""
    config = {"agent": "test", "web": {"port": 0}, "machines": machines, **settings}
    if broker:
        config["mqtt"] = {"port": broker.port, **config.get("mqtt", {})}
    unfinished = Path(folder, "stethos.part")
    unfinished.write_text(json.dumps(config, default=str, indent=1))
    return unfinished.replace(Path(folder, "stethos.yaml"))


class RunningAgent:
    """`stethos run` as a context manager. It can be stopped and started again; `log` spans all its runs."""

    def __init__(self, config, *, environment=None, prefix=()):
        self.config = Path(config)
        self._log = self.config.with_name("agent.log")
        self._command = [*prefix, *STETHOS, "run", "--config", str(config)]
        self._environment = os.environ | (environment or {})

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop(signal.SIGKILL)
            raise
        return self

    def __exit__(self, failure, *_):
        self.stop(signal.SIGKILL if failure else signal.SIGTERM)
        if failure:
            print(self.log[-5000:], file=sys.stderr)
        assert failure or "Traceback" not in self.log, self.log

    @property
    def log(self):
        return self._log.read_text()

    def start(self, *, wait=True):
        with self._log.open("a") as log:
            starts = self.log.count("Watching")
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, env=self._environment)
        if wait:
            self.wait_for_log("Watching", times=starts + 1)

    def stop(self, how=signal.SIGTERM):
        """Returns the exit status."""
        self.process.send_signal(how)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(60)

    def wait_for_log(self, words, *, times=1):
        def said():
            ended = self.process.poll() is not None
            found = self.log.count(words) >= times
            assert found or not ended, self.log
            return found

        wait_for(said, lambda: f"{words!r} in:\n{self.log[-3000:]}")


def an_event(event_id, **fields):
    usual = {
        "episode": event_id,
        "recording": None,
        "time": moment(0),
        "machine": "pump",
        "alarm": AlarmKind.FAULT,
        "state": Transition.RAISED,
        "severity": Severity.WARNING,
        "channel": 1,
        "diagnosis": None,
        "message": "Something changed.",
        "evidence": {},
    }
    return Event(id=event_id, **usual | fields)


def learn_hum(path, *, loudness=1.0, rate_hz=RATE_HZ, channels=1, facts=NOT_TOLD):
    """Writes a model of the simulated machine."""
    samples = np.stack(
        [hum(120, loudness=loudness, seed=100 + n, rate_hz=rate_hz) for n in range(channels)], 1
    )
    collector = FeatureCollector(facts)
    collector.feed(Block(Stream(rate_hz, tuple(Channel(n + 1) for n in range(channels))), samples, 0.0))
    learn_and_save(collector.finish(), path)
    return path


def burst_machine(name, **settings):
    """A sensor that sends bursts to in/<name>. Unlike a stream, it may be fed faster than real time."""
    source = {"kind": "mqtt", "topic": f"in/{name}", "format": "float32"}
    return {"source": source, "rate": RATE_HZ, "every": 60, **settings}
