"""One live machine: its pipeline, and all that surrounds it while the agent runs."""

import dataclasses
import time
from collections import deque

import numpy as np
from msgspec.structs import replace

from edge_agent.config import MachineSettings
from edge_agent.daemon.baseline import ModelChoice
from edge_agent.daemon.chores import Chores, explain
from edge_agent.daemon.plant import Plant
from edge_agent.daemon.witness import Notebook, Tape
from edge_agent.errors import encodable
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.model.bundle import Model
from edge_agent.monitor.events import AlarmKind, Event, MachineState, Transition
from edge_agent.monitor.reference import STOPPED
from edge_agent.pipeline import Pipeline, Reading
from edge_agent.signal import Block, Gap, Stream, Trouble
from edge_agent.sources.live.items import Finished
from edge_agent.sources.live.settings import silence_limit_s
from edge_agent.sources.live.worker import in_config_words
from edge_agent.store.evidence import Evidence
from edge_agent.store.history import History
from edge_agent.store.state import MachineRecord

TREND_POINTS = 60
TREND_STEP_S = 5.0
SLOWEST_SPEECH_RATE_HZ = 2000


class Machine:
    """It belongs to the scoring loop. Methods return the events that they caused."""

    def __init__(
        self,
        name: str,
        settings: MachineSettings,
        choice: ModelChoice,
        saved: bytes | None,
        *,
        history: History,
        evidence: Evidence,
        chores: Chores,
    ) -> None:
        self.name = name
        self.settings = settings
        self.choice = choice
        self.plant = Plant()
        self.tape = Tape(name, evidence, chores)
        self.notebook = Notebook(name, evidence, chores)
        self.stream: Stream | None = None
        self.reading: Reading | None = None
        self.trend: deque[float] = deque(maxlen=TREND_POINTS)
        self.trouble: str | None = None
        self.finished = False
        self.unscored_files: list[str] = []
        self._refusing = False
        self.keeps_waveform = False
        self.heard_s: float | None = None
        self.signal_s = 0.0
        self.lost_samples = self.dropped_samples = 0
        self._history = history
        self._trend_s = self._quiet_s = 0.0
        self._failure = self._failure_cause = ""
        self._silence_limit_s: float | None = None
        self._build(saved)

    @property
    def remembered(self) -> Facts:
        return self.choice.model.manifest.facts if self.choice.model else NOT_TOLD

    @property
    def record(self) -> MachineRecord:
        return MachineRecord(self.pipeline.save(), self.choice.record)

    @property
    def sensor_works(self) -> bool:
        return not self.pipeline.alarms[AlarmKind.SENSOR].active

    @property
    def state(self) -> tuple[MachineState, float | None]:
        """The machine at a glance, and since when."""
        state = self.pipeline.state
        if state not in (MachineState.CRITICAL, MachineState.SENSOR, MachineState.WARNING):
            if self.finished:
                return MachineState.WAITING, None
            if self.choice.learning:
                return MachineState.LEARNING, None
        return state, self.pipeline.state_since_s

    def refresh(self) -> None:
        """Follows a change of `settings` or `choice`. Alarms carry over."""
        if self._built_from != self._ingredients():
            self._build(self.pipeline.save())
        self._note_stream(self.stream)

    def check_fits(self, settings: MachineSettings, model: Model) -> None:
        """Raises if `model` cannot score the stream that is arriving now, and would still arrive."""
        if self.stream and hookup(settings, model) == hookup(self.settings, self.choice.model):
            nothing = np.empty((0, len(self.stream.channels)), np.float32)
            trial = Pipeline(self.name, model=model, facts=settings.facts, alarms=settings.alarms)
            trial.feed(Block(self.stream, nothing, 0.0))

    def take(self, item: Block | Gap | Trouble | Finished) -> list[Event]:
        if isinstance(item, Finished):
            self.finished = True
            return []
        if isinstance(item, Trouble):
            return self._report(item.cause)
        if isinstance(item, Block):
            self._count(item)
            if item.recording and not item.recording.isascii():
                item = dataclasses.replace(item, recording=encodable(item.recording))
        else:
            self.lost_samples += item.lost_samples
        return self._score(item)

    def files_done(self, key: str) -> list[str]:
        """The files that need not be read again, now that the one with this `key` has ended.

        Until a later file is scored, a refusal may be the fault of the model or of a setting.
        """
        self.unscored_files.append(key)
        if self._refusing:
            return []
        done, self.unscored_files = self.unscored_files, []
        return done

    def tick(self, elapsed_s: float, time_s: float) -> list[Event]:
        self._quiet_s += elapsed_s
        events = self.pipeline.tick(time_s)
        if self._silence_limit_s and self._quiet_s > self._silence_limit_s and not self.trouble:
            events += self._report(
                f"No data has come for {self._quiet_s:,.0f} s. Check the sensor and its connection."
            )
        return events

    def restart_sensor(self) -> None:
        """A baseline that is half learned was of the earlier signal, so it begins again."""
        if self.choice.learning:
            self.choice.learn(self.choice.record.learning_s)
        self.stream, self.trouble, self.finished, self._quiet_s = None, None, False, 0.0
        self.unscored_files, self._refusing = [], False

    def close(self) -> None:
        self.plant.close()
        self.tape.erase()
        self.notebook.close()

    def _ingredients(self) -> tuple[object, ...]:
        return id(self.choice.model), self.choice.learning, self.settings.facts, self.settings.alarms

    def _build(self, saved: bytes | None) -> None:
        """A baseline is learned because the old one no longer holds, so that one is not asked meanwhile."""
        model, facts = self.choice.model, self.settings.facts
        if self.choice.learning:
            model, facts = None, facts.over(self.remembered)
        self.pipeline = Pipeline(
            self.name, model=model, facts=facts, alarms=self.settings.alarms, saved=saved
        )
        self._built_from = self._ingredients()
        self.reading = None
        self.trend.clear()

    def _count(self, block: Block) -> None:
        self.heard_s, self._quiet_s, self.trouble = time.monotonic(), 0.0, None
        self._refusing = False
        self.signal_s += len(block.samples) / (block.stream.rate_hz or 1)
        if block.stream is not self.stream:
            self._note_stream(block.stream)

    def _note_stream(self, stream: Stream | None) -> None:
        self.stream = stream
        self._silence_limit_s = silence_limit_s(self.settings.source, self.settings.facts, self.remembered)
        self.keeps_waveform = _keeps_waveform(self.settings, stream)
        if not self.keeps_waveform:
            self.tape.erase()

    def _score(self, item: Block | Gap) -> list[Event]:
        if self.keeps_waveform:
            self.tape.hear(item)
        self.pipeline.set_plant_state(self.plant.running, self.plant.rpm or None)
        try:
            progress = self.pipeline.feed(item)
        except Exception as error:
            return self._fail(error)
        for reading in progress.readings:
            self._remember(reading)
        for event in progress.events:
            if event.state is Transition.RAISED:
                self.tape.keep(event.episode)
        self.tape.trim()
        if self.choice.learner:
            self.choice.teach(item if self.sensor_works and self.plant.running is not False else Gap())
            self.refresh()
        return progress.events

    def _fail(self, error: Exception) -> list[Event]:
        """One machine's failure must not end the watch over the others. Its traceback is logged once."""
        if repr(error) != self._failure:
            self._failure, self._failure_cause = repr(error), in_config_words(explain(error))
        self._refusing = True
        self.tape.erase()
        return self._report(self._failure_cause)

    def _remember(self, reading: Reading) -> None:
        self.notebook.note(reading, self.pipeline)
        if reading.label == STOPPED:
            # A machine at rest is far from its baseline, and on a chart that would look like a fault.
            reading = reading._replace(score=None)
        self.reading = reading
        self._history.add(self.name, reading.time_s, reading.score, reading.velocity_mm_s)
        value = reading.score if self.pipeline.model else reading.velocity_mm_s
        if value is not None and abs(reading.time_s - self._trend_s) >= TREND_STEP_S:
            self._trend_s = reading.time_s
            self.trend.append(round(value, 3))

    def _report(self, cause: str) -> list[Event]:
        self.trouble, self.reading = encodable(cause), None
        return self.pipeline.report_trouble(time.time(), self.trouble)


def hookup(settings: MachineSettings, model: Model | None) -> tuple[object, ...]:
    """All that decides which samples a source delivers. While it stays the same, the source is left alone."""
    facts = settings.facts.over(model.manifest.facts if model else NOT_TOLD)
    return settings.source, settings.every, replace(facts, rpm=None, bearing=None), bool(model and model.rows)


def _keeps_waveform(settings: MachineSettings, stream: Stream | None) -> bool:
    """Sound can come through any source. Only a unit, or a rate too low for speech, rules it out."""
    if stream is None or stream.rate_hz is None:
        return False
    if settings.keep_waveform is not None:
        return settings.keep_waveform
    mute = all(channel.unit for channel in stream.channels) or stream.rate_hz < SLOWEST_SPEECH_RATE_HZ
    return mute and not settings.source.records_sound
