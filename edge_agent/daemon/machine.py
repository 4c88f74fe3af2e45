"""One live machine: its pipeline, and all that surrounds it while the agent runs."""

import dataclasses
import math
import time
from collections import deque

import numpy as np
from msgspec.structs import replace

from edge_agent.config import MachineSettings
from edge_agent.daemon.baseline import ModelChoice
from edge_agent.daemon.chores import Chores, explain
from edge_agent.daemon.learning import LiveLearning
from edge_agent.daemon.plant import Plant
from edge_agent.daemon.witness import Notebook, Tape
from edge_agent.errors import StethosError, encodable
from edge_agent.facts import Facts
from edge_agent.model.bundle import Model
from edge_agent.model.learner import LearningProgress
from edge_agent.monitor.events import AlarmKind, Event, MachineState, Phase, Transition
from edge_agent.monitor.reference import STOPPED, UNJUDGED
from edge_agent.monitor.running import Activity
from edge_agent.pipeline import Pipeline, Reading
from edge_agent.signal import Block, Gap, Stream, Trouble
from edge_agent.sources.live.items import Finished
from edge_agent.sources.live.settings import silence_limit_s
from edge_agent.sources.live.worker import in_config_words
from edge_agent.store.evidence import Evidence
from edge_agent.store.history import History
from edge_agent.store.records import MachineRecord

TREND_POINTS = 60
TREND_STEP_S = 5.0
SLOWEST_SPEECH_RATE_HZ = 2000
# A device's own report of its silence says more, and gets this long to come first.
DEVICE_GRACE_S = 1.0
CONTRADICTION = (
    "The plant says that it is stopped, but its signal shows it running. Check `running_from` and `rpm_from`."
)


class Machine:
    """It belongs to the scoring loop. Methods take the agent's time, and return the events they caused."""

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
        self.learning = LiveLearning(choice.folder, choice.record.learning, chores)
        self.plant = Plant()
        self.tape = Tape(name, evidence, chores)
        self.notebook = Notebook(name, evidence, chores)
        self.stream: Stream | None = None
        self.reading: Reading | None = None
        self.trend: deque[float] = deque(maxlen=TREND_POINTS)
        self.finished = False
        self.unscored_files: list[str] = []
        self.keeps_waveform = False
        self.heard_s: float | None = None
        self.signal_s = 0.0
        self.lost_samples = self.dropped_samples = 0
        self._history = history
        self._refusing = False
        self._source_trouble: str | None = None
        self._trend_s = 0.0
        self._failure = self._failure_cause = ""
        self._silence_limit_s: float | None = None
        self._recorded_progress: tuple[object, ...] = ()
        self._build(saved)
        self._episodes = {kind: status.episode for kind, status in self.pipeline.alarms.items()}

    @property
    def remembered(self) -> Facts:
        return self.choice.record.remembered

    @property
    def rows(self) -> bool | None:
        """Whether its model scores rows. None leaves that to the data."""
        return None if self._learns_own_features else self.choice.record.rows

    @property
    def hookup(self) -> tuple[object, ...]:
        """All that decides which samples its source delivers. While it stays the same, that is left alone."""
        model = self.choice.model
        is_blind = bool(model and model.blind_spot and not self._learns_own_features)
        return *_hookup(self.settings, self.remembered, self.rows), is_blind

    @property
    def sensor_works(self) -> bool:
        return not self.pipeline.monitor.alarms[AlarmKind.SENSOR].status.active

    @property
    def open_finding(self) -> str | None:
        """What an open fault or vibration alarm says."""
        alarms = self.pipeline.alarms.values()
        return next(
            (each.message for each in alarms if each.active and each.alarm is not AlarmKind.SENSOR), None
        )

    @property
    def problems(self) -> list[str]:
        model, contradicted = self.choice.model, self.pipeline.monitor.running.contradicts_plant
        found = (
            self.choice.missing,
            model and model.blind_spot,
            self.learning.note,
            contradicted and CONTRADICTION,
        )
        return [each for each in found if isinstance(each, str)]

    @property
    def state(self) -> tuple[MachineState, float | None]:
        """The machine at a glance, and since when."""
        state, since_s = self.pipeline.monitor.state()
        if state not in (MachineState.CRITICAL, MachineState.SENSOR, MachineState.WARNING):
            if self.finished:
                return MachineState.WAITING, None
            if self.learning.progress:
                return MachineState.LEARNING, None
        return state, since_s

    @property
    def needs_recording(self) -> bool:
        """Whether it has come so far since its last `record` that a crash must not undo it."""
        return self._progress() != self._recorded_progress

    def record(self) -> MachineRecord:
        self._recorded_progress = self._progress()
        return MachineRecord(self.pipeline.save(), replace(self.choice.record, learning=self.learning.saved))

    def refresh(self) -> None:
        """Follows a change of `settings`, `choice` or `learning`. Alarms carry over."""
        if self._built_from != self._ingredients():
            self._build(self.pipeline.save())
        self._note_stream(self.stream)

    def check_fits(self, settings: MachineSettings, model: Model) -> None:
        """Raises if `model` cannot score the stream that is arriving now, and would still arrive."""
        same = _hookup(settings, model.manifest.facts, model.rows) == _hookup(
            self.settings, self.remembered, self.rows
        )
        if self.stream and same:
            nothing = np.empty((0, len(self.stream.channels)), np.float32)
            trial = Pipeline(self.name, model=model, facts=settings.facts, alarms=settings.alarms)
            trial.feed(Block(self.stream, nothing, 0.0))

    def learn(self, seconds: float, *, force: bool) -> None:
        if self.open_finding and not force:
            raise StethosError(
                f"{self.name} has an open alarm, which would be learned as healthy. {self.open_finding}",
                "Repair the machine first. If it is healthy as it is, force the learning with --force",
            )
        model, unheard = self.choice.model, self.pipeline.monitor.running.activity is Activity.UNHEARD
        own_features = model is None or model.blind_spot is not None or self._refusing or unheard
        self.learning.start(LearningProgress(seconds, force, own_features))

    def take(self, item: Block | Gap | Trouble | Finished, now_s: float) -> list[Event]:
        if isinstance(item, Finished):
            self.finished = True
            return []
        if isinstance(item, Trouble):
            self._source_trouble = encodable(item.cause)
            return self.pipeline.report_trouble(now_s, self._source_trouble)
        if isinstance(item, Block):
            self._count(item)
            if item.recording and not item.recording.isascii():
                item = dataclasses.replace(item, recording=encodable(item.recording))
        else:
            self.lost_samples += item.lost_samples
        return self._score(item, now_s)

    def fail(self, error: Exception, now_s: float) -> list[Event]:
        """One machine's failure must not end the watch over the others. Its traceback is logged once."""
        if repr(error) != self._failure:
            self._failure, self._failure_cause = repr(error), encodable(in_config_words(explain(error)))
        self._refusing = True
        self.tape.erase()
        return self.pipeline.report_trouble(now_s, self._failure_cause)

    def files_done(self, key: str) -> list[str]:
        """The files that need not be read again, now that the one with this `key` has ended.

        Until a later file is scored, a refusal may be the fault of the model or of a setting.
        """
        self.unscored_files.append(key)
        if self._refusing or self.choice.missing:
            return []
        done, self.unscored_files = self.unscored_files, []
        return done

    def tick(self, elapsed_s: float, now_s: float, link_trouble: str | None = None) -> list[Event]:
        """`link_trouble` says why its topic can bring nothing."""
        self.learning.save(only_if_due=True)
        limit_s, trouble = self._silence_limit_s, link_trouble
        if limit_s and self.settings.source.reports_silence:
            limit_s, trouble = limit_s + DEVICE_GRACE_S, self._source_trouble
        return self.pipeline.monitor.tick(now_s, elapsed_s, limit_s, trouble)

    def restart_sensor(self) -> None:
        self.stream, self._source_trouble, self.finished = None, None, False
        self.unscored_files, self._refusing = [], False

    def close(self) -> None:
        self.learning.save()
        self.plant.close()
        self.tape.erase()
        self.notebook.close()

    @property
    def _learns_own_features(self) -> bool:
        return bool(self.learning.progress and self.learning.progress.own_features)

    def _progress(self) -> tuple[object, ...]:
        return self.learning.saved, *self.pipeline.monitor.unsaved_progress(self._silence_limit_s or math.inf)

    def _ingredients(self) -> tuple[object, ...]:
        facts = self.settings.facts
        learner = self.learning.learner_for(facts.over(self.remembered))
        return id(self.choice.model), self.choice.missing, learner, facts, self.settings.alarms

    def _build(self, saved: bytes | None) -> None:
        self._built_from = self._ingredients()
        model, facts = None if self._learns_own_features else self.choice.model, self.settings.facts
        self.pipeline = Pipeline(
            self.name,
            model=model,
            facts=facts,
            remembered=self.remembered,
            alarms=self.settings.alarms,
            saved=saved,
            learner=self.learning.learner,
            missing_model=self.choice.missing and encodable(self.choice.missing),
        )
        self.reading = None
        self.trend.clear()

    def _count(self, block: Block) -> None:
        self.heard_s, self._source_trouble, self._refusing = time.monotonic(), None, False
        self.signal_s += block.duration_s
        if block.stream is not self.stream:
            self._note_stream(block.stream)

    def _note_stream(self, stream: Stream | None) -> None:
        self.stream = stream
        self._silence_limit_s = silence_limit_s(self.settings.source, self.settings.facts, self.remembered)
        if self.learning.learner:
            self.learning.learner.longest_window_s = self._silence_limit_s or math.inf
        self.keeps_waveform = _keeps_waveform(self.settings, stream)
        if not self.keeps_waveform:
            self.tape.erase()

    def _score(self, item: Block | Gap, now_s: float) -> list[Event]:
        if self.keeps_waveform:
            self.tape.hear(item)
        self.pipeline.set_plant_state(self.plant.running, self.plant.rpm or None)
        progress = self.pipeline.feed(item, now_s)
        for reading in progress.readings:
            self._remember(reading)
        self._keep_evidence(progress.events)
        self.tape.trim()
        return progress.events

    def _keep_evidence(self, events: list[Event]) -> None:
        """Of each episode as it begins, even under a shelf."""
        statuses = (alarm.status for alarm in self.pipeline.monitor.alarms.values())
        begun = [(each.alarm, each.episode) for each in events if each.state is Transition.RAISED]
        begun += [
            (each.alarm, each.episode) for each in statuses if each.phase is Phase.SHELVED and each.episode
        ]
        for kind, episode in begun:
            if self._episodes[kind] != episode:
                self._episodes[kind] = episode
                self.tape.keep(episode)
                self.notebook.open(kind, episode, self.pipeline.facts)

    def _remember(self, reading: Reading) -> None:
        self.notebook.note(reading, self.pipeline)
        if reading.label in (STOPPED, UNJUDGED):
            # A machine at rest is far from its baseline, and on a chart that would look like a fault.
            reading = reading._replace(score=None)
        self.reading = reading
        self._history.add(self.name, reading.time_s, reading.score, reading.velocity_mm_s)
        value = reading.score if self.pipeline.score_limit else reading.velocity_mm_s
        if value is not None and abs(reading.time_s - self._trend_s) >= TREND_STEP_S:
            self._trend_s = reading.time_s
            self.trend.append(round(value, 3))


def _hookup(settings: MachineSettings, remembered: Facts, rows: bool | None) -> tuple[object, ...]:
    return (
        settings.source,
        settings.every,
        replace(settings.facts.over(remembered), rpm=None, bearing=None),
        bool(rows),
    )


def _keeps_waveform(settings: MachineSettings, stream: Stream | None) -> bool:
    """Sound can come through any source. Only a unit, or a rate too low for speech, rules it out."""
    if stream is None or stream.rate_hz is None:
        return False
    if settings.keep_waveform is not None:
        return settings.keep_waveform
    mute = all(channel.unit for channel in stream.channels) or stream.rate_hz < SLOWEST_SPEECH_RATE_HZ
    return mute and not settings.source.records_sound
