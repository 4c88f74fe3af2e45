"""A short trial of one machine's sensor, judged by the agent's own pipeline."""

from msgspec.structs import replace

from edge_agent.commissioning.listening import Ear, Level, short_name
from edge_agent.config import MachineSettings
from edge_agent.daemon.plant import Plant
from edge_agent.errors import StethosError
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.model.bundle import Model
from edge_agent.monitor.events import AlarmKind
from edge_agent.pipeline import Pipeline, Reading
from edge_agent.signal import Block, Gap, Trouble
from edge_agent.sources.live.items import FileRead, Finished, Item
from edge_agent.sources.live.settings import FilesSource
from edge_agent.sources.live.worker import in_config_words

SENSOR_REPAIR = "Check the sensor, its cable and its gain."


class Trial:
    """`trouble` holds the first thing that went wrong, with its repair. Nothing is judged after it."""

    def __init__(self, name: str, machine: MachineSettings, model: Model | None) -> None:
        self.name = name
        self.machine = machine
        self.model = model
        self.level = Level()
        self.reading: Reading | None = None
        self.lost_samples = 0
        self.file_ended = False
        self.trouble: str | None = None
        self.plant = Plant()
        self._flaw: str | None = None
        self._pipeline = Pipeline(name, model=model, facts=machine.facts, alarms=machine.alarms)

    def start(self, ear: Ear, remembered: Facts = NOT_TOLD, *, hurry: bool = False) -> None:
        remembered = self.model.manifest.facts if self.model else remembered
        rows = self.model.rows if self.model else None
        self.plant.listen(self.machine, ear.link.subscribe)
        source = self.machine.source
        if hurry and isinstance(source, FilesSource):
            source = replace(source, speed="max")
        ear.listen(self.name, source, self.machine.facts, remembered=remembered, rows=rows)

    def take(self, item: Item) -> None:
        if self.trouble:
            return
        match item:
            case Trouble():
                self.trouble = item.cause
            case FileRead() | Finished():
                self.file_ended = True
            case Gap():
                self.lost_samples += item.lost_samples
                self._judge(item)
            case Block():
                self.level.add(item)
                self._judge(item)

    def end(self) -> None:
        """A signal that was never sound is trouble, even if it was too short to raise an alarm."""
        self.take(Gap())
        if self.reading is None:
            self.trouble = self.trouble or self._flaw

    def _judge(self, item: Block | Gap) -> None:
        self._pipeline.set_plant_state(self.plant.running, self.plant.rpm or None)
        try:
            progress = self._pipeline.feed(item)
        except StethosError as error:
            self.trouble = in_config_words(str(error))
            return
        self.reading = progress.readings[-1] if progress.readings else self.reading
        for flaw in progress.flaws:
            channel = short_name(self._pipeline.channels[flaw.column])
            self._flaw = f"The signal of {channel} {flaw.symptom.value}. {SENSOR_REPAIR}"
        if complaints := [event.message for event in progress.events if event.alarm is AlarmKind.SENSOR]:
            self.trouble = f"{complaints[0]} {SENSOR_REPAIR}"
