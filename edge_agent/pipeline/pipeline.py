"""Wires one machine's analyser, model and monitor together. No I/O and no clock."""

from typing import NamedTuple

from edge_agent.dsp.analyser import Analyser, Batch
from edge_agent.dsp.bearing import defect_frequencies_hz
from edge_agent.dsp.envelope import envelope_spectrum
from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.dsp.health import Flaw, Symptom
from edge_agent.dsp.velocity import velocity_rms_mm_s
from edge_agent.facts import Facts
from edge_agent.model.bundle import Model
from edge_agent.model.stops import levels_db
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Event, MachineState
from edge_agent.monitor.monitor import Monitor
from edge_agent.monitor.reference import NORMAL, STOPPED, Verdict
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.pipeline.spectra import ChannelSpectra, band_spectra, envelope_spectra
from edge_agent.signal import Block, Channel, Floats, Gap

# Defect lines grow over hours, and an envelope spectrum costs more than all the rest.
ENVELOPE_EVERY_S = 5.0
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
        self._snapshots = facts.every is not None
        self._analyser: Analyser | None = None
        self._when = When(0.0)
        self._span: Floats | None = None
        self._reading: Reading | None = None
        self._velocity_mm_s: float | None = None
        self._envelope_s = -ENVELOPE_EVERY_S
        self._unused_s = 0.0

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
            return progress
        if self._analyser is None or self._analyser.source_stream != item.stream:
            self._flush(progress)
            self._analyser = Analyser(item.stream, self.model and self.model.manifest.front_end, self.facts)
            self._monitor.channels = self._analyser.stream.channels
            self._span = self._reading = None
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
        front_end, reading = self.front_end, self._reading
        if not isinstance(front_end, SignalFrontEnd) or reading is None or self._analyser is None:
            return []
        reference = self.model and self.model.scorer.reference
        mode = reference.modes[reading.mode] if reference and reading.mode is not None else None
        bands = band_spectra(front_end, reading.features, mode)
        lines, stream = self._monitor.fault.lines, self._analyser.stream
        envelope = lines.envelopes.mean if lines and not self._monitor.stopped else None
        if envelope is None and self._span is not None:
            envelope = envelope_spectrum(self._span, stream.rate_hz or 0.0)
        known = defect_frequencies_hz(self.facts.bearing, self.rpm) if self.facts.bearing and self.rpm else {}
        lines_hz = {str(defect): round(frequency_hz, 1) for defect, frequency_hz in known.items()}
        envelopes = (
            envelope_spectra(envelope, reference.envelope if reference else None, lines_hz)
            if envelope
            else []
        )
        return [
            ChannelSpectra(
                channel, bands[2 * column], bands[2 * column + 1], envelopes[column] if envelopes else None
            )
            for column, channel in enumerate(stream.channels)
        ]

    def _flush(self, progress: Progress) -> None:
        if self._analyser is None:
            return
        for batch in self._analyser.flush():
            self._observe(batch, progress)
        window_s = self.front_end.window_s if self.front_end else 1.0
        if self._unused_s > max(MAX_UNUSED_WINDOWS * window_s, MIN_UNUSED_S):
            cause = f"The signal keeps breaking off before it fills a window of {window_s:g} s"
            progress.events.extend(self._monitor.report_trouble(self._when, cause))

    def _observe(self, batch: Batch, progress: Progress) -> None:
        scored = self.model.scorer.score(batch.features) if self.model else [None] * len(batch.features)
        windows = list(zip(batch.ending_spans, batch.features, scored, strict=True))[::-1]
        for index, (start_s, flaw) in enumerate(zip(batch.starts_s, batch.flaws, strict=True)):
            when = When(start_s + batch.span_s, self._when.recording)
            continuous = not self._snapshots and when.recording is None
            progress.events.extend(
                self._monitor.observe_sensor(when, batch.span_s, flaw, continuous=continuous)
            )
            if flaw:
                progress.flaws.append(flaw)
                if flaw.symptom is not Symptom.CLIPPED:
                    self._unused_s = 0.0
                    continue
            velocities = self._measure_velocity(batch.spans[index])
            while windows and windows[-1][0] == index:
                self._observe_window(when, *windows.pop()[1:], progress)
            if velocities:
                progress.events.extend(self._monitor.observe_velocity(when, batch.span_s, velocities))
            progress.events.extend(self._observe_envelope(when, batch.spans[index], batch.span_s))
        while windows:
            self._observe_window(self._when, *windows.pop()[1:], progress)

    def _observe_window(
        self, when: When, features: Floats, verdict: Verdict | None, progress: Progress
    ) -> None:
        front_end = self.front_end
        assert front_end is not None
        level_db = 0.0
        if verdict is None and isinstance(front_end, SignalFrontEnd):
            level_db = float(levels_db(front_end, features[None]).max())
        progress.events.extend(self._monitor.observe_window(when, front_end.window_s, verdict, level_db))
        label = STOPPED if self._monitor.stopped else verdict.label if verdict else NORMAL
        score, mode = (verdict.score, verdict.mode) if verdict else (None, None)
        self._reading = Reading(when.time_s, score, label, mode, self._velocity_mm_s, features)
        self._unused_s = 0.0
        progress.readings.append(self._reading)

    def _measure_velocity(self, span: Floats) -> list[float | None]:
        assert self._analyser is not None
        self._span = span
        velocities = velocity_rms_mm_s(span, self._analyser.stream, self.rpm)
        self._velocity_mm_s = max((each for each in velocities if each is not None), default=None)
        return [] if self._velocity_mm_s is None else velocities

    def _observe_envelope(self, when: When, span: Floats, span_s: float) -> list[Event]:
        due = abs(when.time_s - self._envelope_s) > ENVELOPE_EVERY_S - 0.5
        if not (due and self.facts.bearing and self.rpm and span_s) or self._monitor.stopped:
            return []
        if (envelope := envelope_spectrum(span, len(span) / span_s)) is None:
            return []
        self._envelope_s = when.time_s
        return self._monitor.observe_envelope(when, span_s, envelope, self.rpm)
