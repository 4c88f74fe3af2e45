"""One machine of the agent, with its real store, on a simulated clock and without threads."""

import msgspec

from edge_agent.config.settings import MachineSettings, StorageSettings
from edge_agent.daemon import views
from edge_agent.daemon.machine import Machine, MachineServices
from edge_agent.daemon.model_choice import ModelChoice
from edge_agent.dsp.batching import run
from edge_agent.signal import Block, Gap
from edge_agent.sources.hub import SourceHub
from edge_agent.sources.inbox import Inbox
from edge_agent.store.records import MachineRecord
from edge_agent.store.state import StateStore
from edge_agent.store.storage import Storage
from tests.support.machine import MONO

START_S = 1_800_000_000.0
PLANT = {"rpm_from": {"topic": "rpm"}, "running_from": {"topic": "running"}}


class AtOnce:
    """Stands for the disk's thread."""

    def add(self, _kind, task, _size_bytes=0):
        task()


class Never:
    """Stands for the thread that would fit a baseline."""

    idle = False


class Live:
    """Its machine's record is stored when the agent would store it, so `crash` loses what a crash would."""

    def __init__(self, folder, model=None, *, stream=MONO, **settings):
        self.folder, self.model, self.stream = folder, model, stream
        self.now_s, self.events = START_S, []
        self._settings = {"source": {"kind": "mqtt", "topic": "in"}, "baseline": "off", **PLANT, **settings}
        self._receivers, self._retained = {}, {}
        self._start()

    @property
    def summary(self):
        return views.summary(self.machine)

    def said(self, since=0):
        return [f"{event.alarm} {event.state}" for event in self.events[since:]]

    def play(self, samples, *, gap=None):
        """In blocks of a second, as time passes."""
        rate_hz = int(self.stream.rate_hz or 1)
        for start in range(0, len(samples), rate_hz):
            block = Block(self.stream, samples[start : start + rate_hz], self.now_s)
            self.wait(block.duration_s)
            self.take(block)
        if gap:
            self.take(gap)

    def burst(self, samples):
        self.play(samples, gap=Gap())
        self.wait(self._settings["every"] - len(samples) / self.stream.rate_hz)

    def take(self, item):
        self._note(run(self.machine.take(self.machine.connection.stamped(item), self.now_s)).events)

    def wait(self, seconds, link_trouble=None):
        while (step_s := min(seconds, max(self._settings.get("every", 0) / 20, 1))) > 0:
            self.now_s, seconds = self.now_s + step_s, seconds - step_s
            self._note(self.machine.tick(step_s, self.now_s, link_trouble))

    def plant_says(self, **values):
        for topic, value in values.items():
            self._retained[topic] = str(value).encode()
            self._receivers[topic](self._retained[topic], False)

    def reload(self, **settings):
        self._settings |= settings
        self.machine.configure(msgspec.convert(self._settings, MachineSettings), self.model)

    def learn(self, seconds, *, force=False):
        self.machine.learn(seconds, force=force)

    def restart(self):
        self.machine.close()
        self._state.records["pump"] = self.machine.record()
        self.crash()

    def crash(self):
        self._state.commit()
        self._state.database.close()
        self._start()

    def _start(self):
        self._state = StateStore(self.folder)
        record = self._state.records.get("pump", MachineRecord())
        settings = msgspec.convert(self._settings, MachineSettings)
        choice = ModelChoice(self.folder / "models", record.baselines)
        choice.configure(self.model)
        self.storage = Storage(self.folder)
        self.storage.disk.finish(10)
        self.storage.disk = AtOnce()
        self.storage.configure(StorageSettings(), machines=32)
        services = MachineServices(SourceHub(self._subscribe), Inbox(), Never(), self.storage)
        self.machine = Machine("pump", settings, choice, record.pipeline, services)

    def _subscribe(self, topic, receive):
        self._receivers[topic] = receive
        if topic in self._retained:
            receive(self._retained[topic], True)
        return lambda: None

    def _note(self, events):
        self.events += events
        if events or self.machine.needs_recording:
            self._state.records["pump"] = self.machine.record()
