"""One live machine. It owns its source, its model, its pipeline and its evidence."""

import dataclasses
import logging
import math
import time
from collections import deque
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from edge_agent.asset import DESCRIPTION, Asset, Facts
from edge_agent.config.settings import MachineSettings
from edge_agent.control import DEFAULT_LEARNING_S, Repaired
from edge_agent.daemon.live_learning import LiveLearning, fit_live_baseline
from edge_agent.daemon.model_choice import ModelChoice, remove_unused
from edge_agent.daemon.models import Loaded
from edge_agent.dsp.batching import Steps
from edge_agent.errors import StethosError, encodable
from edge_agent.learning.learner import Learner, LearningProgress
from edge_agent.model.bundle import Model, asset_for
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import AlarmKind, Event
from edge_agent.monitor.growth import Growth
from edge_agent.monitor.running import Activity
from edge_agent.pipeline import Pipeline, Progress
from edge_agent.signal import Block, Gap, Stream, Trouble, Voltage
from edge_agent.sources.connection import Connection
from edge_agent.sources.hub import SourceHub
from edge_agent.sources.inbox import Inbox
from edge_agent.sources.items import Finished
from edge_agent.sources.source import Source
from edge_agent.store.machine_evidence import MachineEvidence
from edge_agent.store.records import MachineRecord
from edge_agent.store.storage import Storage
from edge_agent.tasks import TaskThread, explain

TREND_POINTS = 60
TREND_STEP_S = 5.0
# A device's own report of its silence says more, and gets this long to come first.
DEVICE_GRACE_S = 1.0

log = logging.getLogger(__name__)


class MachineServices(NamedTuple):
    """What all machines share. Without `storage`, as in a trial, a machine leaves nothing on the disk."""

    hub: SourceHub
    inbox: Inbox
    worker: TaskThread
    storage: Storage | None = None


class _Sampling(NamedTuple):
    """All that decides which samples a source delivers. While it stays the same, that is left alone."""

    source: Source
    every_s: float | None
    facts: Facts
    rows: bool
    takes_trend_for_waveform: bool

    @classmethod
    def of(cls, settings: MachineSettings, asset: Asset, model: Model | None) -> Self:
        nameplate = asset.facts.rpm if asset.facts.rpm_column else None  # a column may be in percent of it
        facts = replace(asset.facts, rpm=nameplate, **dict.fromkeys(DESCRIPTION))
        return cls(settings.source, settings.every, facts, bool(asset.rows), bool(model and model.blind_spot))


class Machine:
    """It belongs to the scoring loop. Methods take the agent's time, and give the events that they caused."""

    def __init__(
        self,
        name: str,
        settings: MachineSettings,
        choice: ModelChoice,
        saved: bytes | None,
        services: MachineServices,
    ) -> None:
        self.name, self.settings, self.choice = name, settings, choice
        storage = services.storage
        self.learning = LiveLearning(
            choice.folder, choice.record.learning, storage.disk if storage else services.worker
        )
        self.trend: deque[float] = deque(maxlen=TREND_POINTS)
        self.heard_s: float | None = None
        self.signal_s = self._trend_s = 0.0
        self.lost_samples = 0
        self._services = services
        self._failure = "", ""  # an error, and how it was told
        self._recorded_progress: tuple[object, ...] = ()
        self._build_pipeline(saved)
        self.evidence = MachineEvidence(name, storage, self.pipeline) if storage else None
        self.connection = Connection(name, services.hub, services.inbox)
        self._unscored_files: list[str] = []
        self._source_trouble: str | None = None
        self._open_source()
        self._learn_by_itself()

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
    def growth(self) -> Growth:
        if (growth := self.pipeline.monitor.growth) is None:
            raise StethosError(f"{self.name} is not being judged by a baseline", "Let it learn one first")
        return growth

    @property
    def learns_again(self) -> bool:
        """After a repair."""
        return bool(self.choice.chosen or self.settings.learns_by_itself)

    @property
    def needs_recording(self) -> bool:
        """Whether it has come so far since its last `record` that a crash must not undo it."""
        return self._progress() != self._recorded_progress

    def record(self) -> MachineRecord:
        self._recorded_progress = self._progress()
        return MachineRecord(
            self.pipeline.monitor.save(), replace(self.choice.record, learning=self.learning.saved)
        )

    def check_fits(self, settings: MachineSettings, model: Loaded | None) -> None:
        """Raises if a new `model` cannot score the stream that is arriving now, and would still arrive."""
        if (
            not (self.stream and isinstance(model, Model))
            or model is self.choice.configured
            or self.choice.missing
        ):
            return
        asset = asset_for(settings.facts, model)
        if _Sampling.of(settings, asset, model) == self._sampling:
            nothing = Block(self.stream, np.empty((0, len(self.stream.channels)), np.float32), 0.0)
            with StethosError.about(f"{settings.model} does not fit {self.name}"):
                Pipeline(self.name, model, asset, settings.alarms).feed(nothing)

    def configure(self, settings: MachineSettings, model: Loaded | None) -> None:
        """A model whose files have gone bad since it was loaded stays in use. Alarms carry over."""
        earlier, chosen, missing = self.settings, self.choice.model, self.choice.missing
        self.settings = settings
        has_gone_bad = isinstance(model, StethosError) and settings.model == earlier.model
        if not (has_gone_bad and isinstance(self.choice.configured, Model)):
            self.choice.configure(model)
        if self.learning.is_automatic and self.choice.chosen:
            self.learning.end()
        same_model = self.choice.model is chosen and self.choice.missing == missing
        self._follow(
            rebuild=not same_model or (settings.facts, settings.alarms) != (earlier.facts, earlier.alarms)
        )
        self._learn_by_itself()

    def retry_baseline(self, path: Path, loaded: Loaded) -> None:
        if (missing := self.choice.missing) and not self.connection.closed:
            self.choice.retry(path, loaded)
            self._follow(rebuild=self.choice.missing != missing)

    def learn(self, seconds: float, *, force: bool, after_repair: bool = False) -> None:
        self._refuse_open_alarm(force=force)
        self.choice.decline(False)
        self.choice.note("repaired" if after_repair else "learning")
        log.info("%s: learning a baseline from the next %g s of running", self.name, seconds)
        if self.open_finding:
            log.warning("%s: the learning was forced, over this alarm: %s", self.name, self.open_finding)
        model, unheard = self.choice.model, self.pipeline.monitor.running.activity is Activity.UNHEARD
        own_features = model is None or model.blind_spot is not None or self._refusing or unheard
        self.learning.start(LearningProgress(seconds, force, own_features, after_repair=after_repair))
        self._follow()

    def close_case(self, when: When, repaired: Repaired) -> list[Event]:
        events = self.pipeline.monitor.close_case(when, repaired.note)
        if self.learns_again:
            self.learn(repaired.seconds, force=repaired.force, after_repair=True)
        else:
            self.choice.note("repaired")
            self._follow()
        return events

    def extend(self, *, force: bool) -> None:
        self._refuse_open_alarm(force=force)
        self.growth.extend(force=force)
        self.choice.note("extended")
        self.pipeline.monitor.condition.adopt_speed()
        self.pipeline.monitor.note_relearning()
        self._follow()
        log.info("%s: its baseline now includes its present speed and load", self.name)

    def forget_growth(self) -> None:
        self.growth.forget()
        self.choice.note("forgotten")

    def revert(self) -> None:
        if self.learning.progress:
            self.learning.end()
            self.choice.note("stopped")
            log.info("%s: learning was stopped", self.name)
        else:
            self.choice.revert()
            log.info("%s: back on its earlier model", self.name)
        self.choice.decline(self.choice.chosen is None)
        self._follow()

    def take(self, item: Block | Gap | Trouble | Finished, now_s: float) -> Steps[Progress]:
        if isinstance(item, Finished):
            self.finished = True
            return Progress.of()
        if isinstance(item, Trouble):
            self._source_trouble = item.message
            return Progress.of(*self.pipeline.monitor.report_trouble(now_s, item.message))
        if isinstance(item, Gap):
            self.lost_samples += item.lost_samples
        else:
            item = self._receive(item)
        progress = yield from self.pipeline.feed_in_steps(item, now_s)
        self._wait_for_fitting()
        if self.evidence:
            self.evidence.observe(item, progress, self.pipeline)
        for reading in progress.readings:
            value = reading.shown_score if self.pipeline.score_limit else reading.velocity_mm_s
            if value is not None and abs(reading.time_s - self._trend_s) >= TREND_STEP_S:
                self._trend_s = reading.time_s
                self.trend.append(round(value, 3))
        return progress

    def fail(self, error: Exception, now_s: float) -> list[Event]:
        """One machine's failure must not end the watch over the others. Its traceback is logged once."""
        if repr(error) != self._failure[0]:
            self._failure = repr(error), Trouble(explain(error)).message
        self._refusing = True
        if self.evidence:
            self.evidence.waveform.erase()
        return self.pipeline.monitor.report_trouble(now_s, self._failure[1])

    def files_done(self, key: str) -> list[str]:
        """The files that need not be read again, now that the one with this `key` has ended.

        Until a later file is scored, a refusal may be the fault of the model or of a setting.
        """
        self._unscored_files.append(key)
        if self._refusing or self.choice.missing:
            return []
        done, self._unscored_files = self._unscored_files, []
        return done

    def tick(self, elapsed_s: float, now_s: float, link_trouble: str | None = None) -> list[Event]:
        """`link_trouble` says why its topic can bring nothing."""
        self._learn_by_itself()
        self.learning.save(only_if_due=True)
        if self._services.worker.idle and (learner := self.learning.take_complete()):
            self._services.worker.add("fit a baseline", partial(self._fit, learner, self.open_finding))
        limit_s, trouble = None if self._wait_for_fitting() else self.silence_limit_s, link_trouble
        if limit_s and self.settings.source.reports_silence:
            limit_s, trouble = limit_s + DEVICE_GRACE_S, self._source_trouble
        return self.pipeline.monitor.tick(now_s, elapsed_s, limit_s, trouble)

    def close(self) -> None:
        self.connection.close()
        self.learning.save()
        if self.evidence:
            self.evidence.close(self.pipeline)

    def _refuse_open_alarm(self, *, force: bool) -> None:
        if self.open_finding and not force:
            raise StethosError(
                f"{self.name} has an open alarm, which would be learned as healthy. {self.open_finding}",
                "Repair the machine first. If it is healthy as it is, force the learning with --force",
            )

    def _learn_by_itself(self) -> None:
        """A machine without a model learns one, from the start again after each alarm or refusal."""
        choice, learning = self.choice, self.learning
        wanted = self.settings.learns_by_itself and choice.chosen is None and not choice.record.declined
        if learning.is_automatic and (self.open_finding or not wanted):
            learning.end()
        elif wanted and self._services.storage and not (learning.progress or self.open_finding):
            learning.start(LearningProgress(DEFAULT_LEARNING_S, own_features=True, automatic=True))
        else:
            return
        self.pipeline.learner = self._learner()

    def _wait_for_fitting(self) -> bool:
        """A backlog of files would otherwise rush past before the baseline is there to judge it."""
        learner = self.learning.learner
        return self.connection.hold_files(learner is not None and learner.progress.is_complete)

    def _learner(self) -> Learner | None:
        if learner := self.learning.learner_for(self._settled(self._in_use()[1]).facts):
            learner.longest_window_s = self.silence_limit_s or math.inf
        return learner

    def _fit(self, learner: Learner, open_finding: str | None) -> None:
        """On the worker's thread."""
        outcome = fit_live_baseline(self.name, learner, open_finding, path := self.choice.new_path())
        self._services.inbox.call(partial(self._finish_learning, learner, path, outcome))

    def _finish_learning(self, learner: Learner, path: Path, outcome: Loaded) -> None:
        if self.learning.learner is not learner or self.connection.closed:
            return
        self.learning.end(None if isinstance(outcome, Model) else f"No baseline was learned: {outcome}")
        if isinstance(outcome, Model):
            self.choice.adopt(path, outcome)
            log.info("%s: learned a baseline from %.0f s of running", self.name, learner.progress.done_s)
            self._services.worker.add(
                "remove old baselines", partial(remove_unused, self.choice.folder, self.choice.record)
            )
        self._follow()

    def _progress(self) -> tuple[object, ...]:
        nearer_alarms = self.pipeline.monitor.unsaved_progress(self.silence_limit_s or math.inf)
        return self.choice.record, self.learning.saved, *nearer_alarms

    def _in_use(self) -> tuple[Model | None, Asset]:
        """While it learns features of its own, the model has no say, but its facts still hold."""
        record, progress = self.choice.record, self.learning.progress
        if progress and progress.own_features and not progress.automatic:
            return None, Asset.of(self.settings.facts, record.remembered)
        return self.choice.model, Asset.of(self.settings.facts, record.remembered, rows=record.rows)

    def _settled(self, asset: Asset) -> Asset:
        """A scale stays with the voltage that it first met, whichever comes first after a restart."""
        scale, voltage = self.choice.record.first_voltage or (None, None)
        return asset.with_scale_per(voltage if scale == asset.facts.scale else None)

    def _note_voltage(self, voltage: Voltage) -> None:
        first = self._in_use()[1].facts.scale, voltage
        if first != self.choice.record.first_voltage:
            self.choice.record = replace(self.choice.record, first_voltage=first)
            self.pipeline.learner = self._learner()

    def _follow(self, *, rebuild: bool = True) -> None:
        """After a change of its settings, its model or its learning."""
        model, asset = self._in_use()
        resampled = _Sampling.of(self.settings, asset, model) != self._sampling
        if resampled:
            self.learning.start_again()  # what it has heard was another signal
        if rebuild or resampled:
            self._build_pipeline(self.pipeline.monitor.save())
        if resampled or (self._unscored_files and not self.choice.missing):
            self._open_source()
        self.connection.follow_plant(self.settings.context_from)
        self._expect(self.stream)

    def _build_pipeline(self, saved: bytes | None) -> None:
        model, asset = self._in_use()
        self.silence_limit_s = self.settings.source.silence_limit_s(asset)
        self.pipeline = Pipeline(
            self.name,
            model,
            asset,
            self.settings.alarms,
            saved=saved,
            learner=self._learner(),
            missing_model=self.choice.missing,
        )
        self.trend.clear()

    def _open_source(self) -> None:
        model, asset = self._in_use()
        self._sampling = _Sampling.of(self.settings, asset, model)
        self.connection.follow_plant(self.settings.context_from)
        self.connection.open(self.settings.source, self._settled(asset), rewinds=bool(self._unscored_files))
        self._source_trouble = None
        self._unscored_files, self._refusing, self.finished = [], False, False
        self._expect(None)

    def _expect(self, stream: Stream | None) -> None:
        self.stream = stream
        if self.evidence:
            self.evidence.expect(stream, self.settings)

    def _receive(self, block: Block) -> Block:
        self.heard_s, self._source_trouble, self._refusing = time.monotonic(), None, False
        self.signal_s += block.duration_s
        if block.stream is not self.stream:
            self._expect(block.stream)
            if block.stream.scale_per:
                self._note_voltage(block.stream.scale_per)
        if block.recording and not block.recording.isascii():
            return dataclasses.replace(block, recording=encodable(block.recording))
        return block
