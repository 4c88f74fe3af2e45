"""Tries sensors through the agent's own machines, without touching its state."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from msgspec.structs import replace

from edge_agent.asset import NOT_TOLD, Facts
from edge_agent.clock import CLOCK
from edge_agent.commissioning.level import Level, short_name
from edge_agent.config.broker import MqttSettings
from edge_agent.config.settings import MachineSettings
from edge_agent.daemon.machine import Machine, MachineServices
from edge_agent.daemon.model_choice import ModelChoice
from edge_agent.dsp.batching import run
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.monitor.events import AlarmKind
from edge_agent.mqtt.link import Link
from edge_agent.signal import Block, Gap, Trouble
from edge_agent.sources.hub import SourceHub
from edge_agent.sources.inbox import Inbox
from edge_agent.sources.items import FileRead, Finished, Item
from edge_agent.store.records import Baselines
from edge_agent.tasks import TaskThread

POLL_S = 0.2
SENSOR_REPAIR = "Check the sensor, its cable and its gain"


class SensorTrial:
    """`trouble` holds the first thing that went wrong. Nothing is judged after it."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.level = machine, Level()
        self.file_ended = False
        self.trouble: StethosError | None = None
        self._flaw: StethosError | None = None

    def take(self, item: Item) -> None:
        if isinstance(item, Trouble):
            self.trouble = self.trouble or item.error.in_config()
        elif isinstance(item, FileRead | Finished):
            self.file_ended = True
        elif not self.trouble:
            self._judge(item)

    def end(self) -> None:
        """A signal that was never sound is trouble, even if it was too short to raise an alarm."""
        self.take(Gap())
        self.trouble = self.trouble or (None if self.machine.pipeline.reading else self._flaw)

    def _judge(self, item: Block | Gap) -> None:
        if isinstance(item, Block):
            self.level.add(item)
        try:
            _, events, flaws, _ = run(self.machine.take(item, CLOCK.now_s()))
        except StethosError as error:
            self.trouble = error.in_config()
            return
        for flaw in flaws:
            channel = short_name(self.machine.pipeline.channels[flaw.column])
            self._flaw = StethosError(f"The signal of {channel} {flaw.symptom.value}", SENSOR_REPAIR)
        if complaints := [event.message for event in events if event.alarm is AlarmKind.SENSOR]:
            self.trouble = StethosError(complaints[0], SENSOR_REPAIR)


class SensorTrials(ExitStack):
    """It connects to `broker`, if given, under a client id of its own."""

    def __init__(self, broker: MqttSettings | None = None) -> None:
        super().__init__()
        self.trials: dict[str, SensorTrial] = {}
        self.link = Link(with_own_client_id(broker or MqttSettings()))
        if broker:
            self.enter_context(self.link)
        self._services = MachineServices(SourceHub(self.link.subscribe), Inbox(), TaskThread("trials"))
        self.callback(self._services.worker.finish, 0)
        self.callback(self._services.hub.close)

    def add(
        self, name: str, settings: MachineSettings, model: Model | None = None, remembered: Facts = NOT_TOLD
    ) -> SensorTrial:
        choice = ModelChoice(Path(), Baselines(remembered=remembered))
        if model:
            choice.configure(model)
        machine = Machine(name, settings, choice, None, self._services)
        self.callback(machine.close)
        return self.trials.setdefault(name, SensorTrial(machine))

    def __iter__(self) -> Iterator[tuple[SensorTrial, Item] | None]:
        """Each item, once its trial has taken it. None comes between rounds. It never ends."""
        while True:
            self._services.inbox.next_call(POLL_S)
            for name, item in self._services.inbox.next_round():
                self.trials[name].take(item)
                yield self.trials[name], item
            yield None


def with_own_client_id(broker: MqttSettings) -> MqttSettings:
    """A second connection under a running agent's client id would throw the agent off the broker."""
    return replace(broker, client_id=None)
