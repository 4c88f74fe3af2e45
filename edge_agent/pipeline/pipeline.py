"""Wires one machine's analyser, model and monitor together. No I/O and no clock."""

from collections.abc import Sequence
from typing import NamedTuple

from edge_agent.dsp.analyser import Analyser, Batch
from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.dsp.health import Flaw
from edge_agent.facts import Facts
from edge_agent.model.bundle import Model
from edge_agent.model.stops import levels_db
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Event, MachineState
from edge_agent.monitor.monitor import Monitor
from edge_agent.monitor.reference import NORMAL, STOPPED, Verdict
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.pipeline.physics import Physics
from edge_agent.pipeline.spectra import ChannelSpectra, EnvelopeSpectrum, band_spectra, envelope_spectra
from edge_agent.signal import Block, Channel, Floats, Gap, Stream

MAX_UNUSED_WINDOWS = 3
MIN_UNUSED_S = 5.0


class Reading(NamedTuple):
    """One window, which ended at `time_s`. Without a model it has no score and no mode."""

    time_s: float
    score: float | None
    label: str
    mode: int | None
    velocity_mm_s: float | None
    features: Floats


class Progress(NamedTuple):
    readings: list[Reading]
    events: list[Event]
    flaws: list[Flaw]


class Pipeline:
    """`facts` are the machine's own; the model's fill their blanks. `saved` comes from an earlier `save`."""

    def __init__(
        self,
        machine: str,
        *,
        model: Model | None,
        facts: Facts,
        alarms: AlarmSettings,
        saved: bytes | None = None,
    ) -> None:
        self.model = model
        self.facts = facts.over(model.manifest.facts) if model else facts
        self.rpm = self.facts.rpm
        self._monitor = Monitor(machine, model and model.knowledge, self.facts, alarms, saved)
        self.score_limit = model.manifest.score_limit * alarms.sensitivity.factor if model else None
        self.velocity_limits = self._monitor.vibration.limits
        self._every_s = facts.every
        self._analyser: Analyser | None = None
        self._when = When(0.0)
        self._physics: Physics | None = None
        self._reading: Reading | None = None
        self._unused_s = 0.0
        self._starved = False

    @property
    def front_end(self) -> FrontEnd | None:
        """What the features of a reading mean. Without a model, it follows from the data."""
        if self.model:
            return self.model.manifest.front_end
        return self._analyser.front_end if self._analyser else None

    @property
    def channels(self) -> tuple[Channel, ...]:
        """The sensor's channels that are in use, in the order of the features."""
        return self._monitor.channels

    @property
    def state(self) -> MachineState:
        return self._monitor.state()[0]

    @property
    def state_since_s(self) -> float | None:
        return self._monitor.state()[1]

    @property
    def alarms(self) -> dict[AlarmKind, AlarmStatus]:
        return {kind: alarm.status for kind, alarm in self._monitor.alarms.items()}

    def save(self) -> bytes:
        return self._monitor.save()

    def feed(self, item: Block | Gap) -> Progress:
        progress = Progress([], [], [])
        if isinstance(item, Gap):
            self._flush(progress)
            if self._every_s and not item.lost_samples:
                self._monitor.end_snapshot(self._every_s)
            return progress
        if self._analyser is None or self._analyser.source_stream != item.stream:
            self._flush(progress)
            self._analyser = self._start(item.stream)
        duration_s = len(item.samples) / item.stream.rate_hz if item.stream.rate_hz else 0.0
        self._when = When(item.time_s + duration_s, item.recording)
        self._unused_s += duration_s
        for batch in self._analyser.feed(item):
            self._observe(batch, progress)
        return progress

    def report_trouble(self, time_s: float, cause: str) -> list[Event]:
        return self._monitor.report_trouble(When(time_s), cause)

    def set_plant_state(self, running: bool | None, rpm: float | None) -> None:
        """None means that the plant does not say."""
        self._monitor.plant_says_running = running
        self.rpm = self.facts.rpm if rpm is None else rpm

    def acknowledge(self, alarm: AlarmKind, time_s: float, note: str = "") -> list[Event]:
        return self._monitor.alarms[alarm].acknowledge(When(time_s), note)

    def shelve(self, alarm: AlarmKind, time_s: float, for_s: float, note: str = "") -> list[Event]:
        return self._monitor.alarms[alarm].shelve(When(time_s), for_s, note)

    def unshelve(self, alarm: AlarmKind, time_s: float, note: str = "") -> list[Event]:
        return self._monitor.alarms[alarm].unshelve(When(time_s), note)

    def label(self, alarm: AlarmKind, time_s: float, label: str, note: str = "") -> list[Event]:
        return self._monitor.alarms[alarm].label(When(time_s), label, note)

    def tick(self, time_s: float) -> list[Event]:
        """Ends the shelves whose time has run out."""
        return [
            event for alarm in self._monitor.alarms.values() for event in alarm.expire_shelf(When(time_s))
        ]

    def spectra(self) -> list[ChannelSpectra]:
        """Of the latest window; empty before the first, and for a table."""
        front_end, reading, physics = self.front_end, self._reading, self._physics
        if not (isinstance(front_end, SignalFrontEnd) and reading and physics):
            return []
        reference = self.model.scorer.reference if self.model else None
        mode = reference.modes[reading.mode] if reference and reading.mode is not None else None
        bands = band_spectra(front_end, reading.features, mode)
        envelopes: Sequence[EnvelopeSpectrum | None] = [None] * len(self.channels)
        if envelope := physics.envelope():
            envelopes = envelope_spectra(
                envelope, reference.envelope if reference else None, physics.lines_hz(self.rpm)
            )
        return [
            ChannelSpectra(*parts)
            for parts in zip(self.channels, bands[::2], bands[1::2], envelopes, strict=True)
        ]

    def _start(self, stream: Stream) -> Analyser:
        analyser = Analyser(stream, self.model and self.model.manifest.front_end, self.facts)
        self._monitor.channels = analyser.stream.channels
        self._physics, self._reading = Physics(analyser.stream, self.facts.bearing, self._monitor), None
        return analyser

    def _flush(self, progress: Progress) -> None:
        if self._analyser is None:
            return
        for batch in self._analyser.flush():
            self._observe(batch, progress)
        window_s = self.front_end.window_s if self.front_end else 1.0
        if self._unused_s > max(MAX_UNUSED_WINDOWS * window_s, MIN_UNUSED_S):
            self._starved = True
            cause = f"The signal keeps breaking off before it fills a window of {window_s:g} s"
            progress.events.extend(self._monitor.report_trouble(self._when, cause))

    def _observe(self, batch: Batch, progress: Progress) -> None:
        assert self._physics is not None
        verdicts = self.model.scorer.score(batch.features) if self.model else [None] * len(batch.features)
        events, recording, window = progress.events, self._when.recording, 0
        continuous = self._every_s is None and recording is None
        for index, flaw in enumerate(batch.flaws):
            when = When(batch.starts_s[index] + batch.span_s, recording)
            if flaw or not self._starved:
                events += self._monitor.observe_sensor(when, batch.span_s, flaw, continuous=continuous)
            if flaw:
                progress.flaws.append(flaw)
                if not flaw.scorable:
                    self._unused_s = 0.0
                    continue
            self._physics.measure(batch.spans[index], self.rpm)
            while window < len(verdicts) and batch.ending_spans[window] == index:
                self._observe_window(when, batch.features[window], verdicts[window], progress)
                window += 1
            events += self._physics.judge(when, batch.span_s, self.rpm)
        if len(batch.flaws) > 1:
            self._physics.release_block()
        for last in range(window, len(verdicts)):
            self._observe_window(self._when, batch.features[last], verdicts[last], progress)

    def _observe_window(
        self, when: When, features: Floats, verdict: Verdict | None, progress: Progress
    ) -> None:
        front_end, monitor = self.front_end, self._monitor
        assert front_end is not None
        assert self._physics is not None
        score, label, mode, level_db = None, NORMAL, None, 0.0
        if verdict:
            score, label, mode = verdict[:3]
        elif isinstance(front_end, SignalFrontEnd):
            level_db = float(levels_db(front_end, features[None]).max())
        progress.events.extend(monitor.observe_window(when, front_end.window_s, verdict, level_db))
        label = STOPPED if monitor.stopped else label
        self._reading = Reading(when.time_s, score, label, mode, self._physics.velocity_mm_s, features)
        self._unused_s, self._starved = 0.0, False
        progress.readings.append(self._reading)
