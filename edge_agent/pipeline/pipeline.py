"""Wires one machine's analyser, model and monitor together. No I/O and no clock."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edge_agent.dsp.analyser import Analyser, Batch
from edge_agent.dsp.bearing import defect_frequencies_hz
from edge_agent.dsp.envelope import Envelope, envelope_spectrum
from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.dsp.health import Flaw
from edge_agent.dsp.physics import Physics, Span
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.model.bundle import Model
from edge_agent.model.learner import Learner
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Event, MachineState
from edge_agent.monitor.monitor import Monitor, Window
from edge_agent.monitor.running import Activity, Plant
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.pipeline.spectra import ChannelSpectra, EnvelopeSpectrum, band_spectra, envelope_spectra
from edge_agent.signal import Block, Channel, Floats, Gap, Stream


class Reading(NamedTuple):
    """One window, which ended at `time_s`. Without a model it has no score and no mode.

    `past_limit` says whether the physics found too much velocity, a defect line or violent impacts.
    """

    time_s: float
    score: float | None
    label: str
    mode: int | None
    velocity_mm_s: float | None
    features: Floats
    past_limit: bool = False


class Progress(NamedTuple):
    readings: list[Reading]
    events: list[Event]
    flaws: list[Flaw]


class Pipeline:
    """`facts` are the machine's own; the model's, or else those `remembered` of it, fill their blanks.
    `saved` comes from an earlier `save`.

    While a `learner` listens, the model tells only whether the machine runs. `missing_model` says why a
    model that should be here is not. In both cases an alarm that a model raised stays as it is.
    """

    def __init__(
        self,
        machine: str,
        *,
        model: Model | None,
        facts: Facts,
        alarms: AlarmSettings,
        remembered: Facts = NOT_TOLD,
        saved: bytes | None = None,
        learner: Learner | None = None,
        missing_model: str | None = None,
    ) -> None:
        self.model = model
        self.facts = facts.over(model.manifest.facts if model else remembered)
        self.stated_rpm = self.facts.rpm
        paused = bool(learner or missing_model)
        knowledge = model and model.knowledge
        self.monitor = Monitor(machine, knowledge, self.facts, alarms, saved, model_is_paused=paused)
        self.monitor.sensor.blocker = missing_model
        self.score_limit = (
            model.manifest.score_limit * alarms.sensitivity.factor if model and not paused else None
        )
        self.velocity_limits = self.monitor.vibration.limits
        self._learner = learner
        self._sends_bursts = facts.every is not None
        self._analyser: Analyser | None = None
        self._physics: Physics | None = None
        self._when = When(0.0)
        self._span: Span | None = None
        self._flaw: Flaw | None = None
        self._reading: Reading | None = None
        self._unspanned_s = 0.0
        self._in_stretch = self._after_loss = False

    @property
    def rpm(self) -> float | None:
        return self.monitor.running.plant.rpm or self.stated_rpm

    @property
    def front_end(self) -> FrontEnd | None:
        """What the features of a reading mean. Without a model, it follows from the data."""
        if self.model:
            return self.model.manifest.front_end
        return self._analyser.front_end if self._analyser else None

    @property
    def channels(self) -> tuple[Channel, ...]:
        """The sensor's channels that are in use, in the order of the features."""
        return self.monitor.channels

    @property
    def state(self) -> MachineState:
        return self.monitor.state()[0]

    @property
    def state_since_s(self) -> float | None:
        return self.monitor.state()[1]

    @property
    def alarms(self) -> dict[AlarmKind, AlarmStatus]:
        return {kind: alarm.status for kind, alarm in self.monitor.alarms.items()}

    def save(self) -> bytes:
        return self.monitor.save()

    def set_plant_state(self, running: bool | None, rpm: float | None) -> None:
        """None means that the plant does not say."""
        self.monitor.running.plant = Plant(running, rpm)

    def feed(self, item: Block | Gap, now_s: float = math.inf) -> Progress:
        """`now_s` is the agent's time, for live data."""
        progress = Progress([], [], [])
        self._when = When(self._when.time_s, self._when.recording, now_s)
        if isinstance(item, Gap):
            self._end_stretch(item, progress)
            return progress
        self.monitor.sensor.hear()
        if self._analyser is None or self._analyser.source_stream != item.stream:
            self._end_stretch(Gap(), progress)
            self._analyser = self._start(item.stream)
        self.monitor.continuous = not self._sends_bursts and item.recording is None
        self._when, self._in_stretch = When(item.time_s + item.duration_s, item.recording, now_s), True
        self._unspanned_s += item.duration_s if item.stream.rate_hz else 0.0
        self._analyser.follow_speed(self.rpm)
        for batch in self._analyser.feed(item):
            self._observe(batch, progress)
        return progress

    def report_trouble(self, now_s: float, cause: str) -> list[Event]:
        self.monitor.sensor.report_trouble(cause)
        return self.monitor.update_sensor(When(now_s, now_s=now_s))

    def spectra(self) -> list[ChannelSpectra]:
        """Of the latest window; empty before the first, and for a table."""
        front_end, reading = self.front_end, self._reading
        if not (isinstance(front_end, SignalFrontEnd) and reading):
            return []
        reference = self.model.scorer.reference if self.model else None
        mode = reference.modes[reading.mode] if reference and reading.mode is not None else None
        bands = band_spectra(front_end, reading.features, mode)
        envelopes: Sequence[EnvelopeSpectrum | None] = [None] * len(self.channels)
        if envelope := self._envelope():
            bearing, rpm = self.facts.bearing, self.rpm
            known = defect_frequencies_hz(bearing, rpm) if bearing and rpm else {}
            lines_hz = {str(defect): round(frequency_hz, 1) for defect, frequency_hz in known.items()}
            envelopes = envelope_spectra(envelope, reference.envelope if reference else None, lines_hz)
        return [
            ChannelSpectra(*parts)
            for parts in zip(self.channels, bands[::2], bands[1::2], envelopes, strict=True)
        ]

    def _envelope(self) -> Envelope | None:
        """The one that the monitor judges, or else that of the last span."""
        lines, span = self.monitor.lines, self._span
        if lines and lines.envelopes.mean and self.monitor.running.activity is Activity.RUNNING:
            return lines.envelopes.mean
        usable = span and (self._flaw is None or self._flaw.scorable)
        return envelope_spectrum(span.samples, span.stream.rate_hz or 0.0) if span and usable else None

    def _start(self, stream: Stream) -> Analyser:
        # Files whose measured rates differ a little must all be learned with the same features.
        begun = self._learner.front_end if self._learner else None
        front_end = self.model.manifest.front_end if self.model else begun
        analyser = Analyser(stream, front_end, self.facts, self.monitor.repeats)
        self.monitor.channels = analyser.stream.channels
        self._physics = Physics(analyser.stream, with_envelope=self.facts.bearing is not None)
        self._reading = self._span = None
        return analyser

    def _end_stretch(self, gap: Gap, progress: Progress) -> None:
        if self._analyser and self._physics and self._in_stretch:
            recorded, lossy = self._when.recording is not None, bool(gap.lost_samples)
            whole = recorded or (self._sends_bursts and not (lossy or self._after_loss))
            for batch in self._analyser.flush(whole_snapshot=whole):
                self._observe(batch, progress)
            self._physics.begin_snapshot()
            snapshot = not (self.monitor.continuous or lossy)
            progress.events.extend(self.monitor.end_stretch(self._when, self._unspanned_s, snapshot=snapshot))
        self._unspanned_s, self._in_stretch, self._after_loss = 0.0, False, bool(gap.lost_samples)
        if gap.rewinds:
            self.monitor.repeats.forget()

    def _observe(self, batch: Batch, progress: Progress) -> None:
        assert self._physics is not None
        front_end, verdicts = self.front_end, self.model.scorer.score(batch.features) if self.model else []
        by_span: dict[int, list[Window]] = {}
        for row, ending_span in enumerate(batch.ending_spans):
            assert front_end is not None
            window = Window(front_end, batch.features[row], verdicts[row] if verdicts else None)
            by_span.setdefault(ending_span, []).append(window)
        _, recording, now_s = self._when
        for index, flaw in enumerate(batch.flaws):
            self._unspanned_s -= batch.span_s
            usable = flaw is None or flaw.scorable
            self._span = self._physics.measure(batch.spans[index], batch.span_s, self.rpm, usable=usable)
            self._flaw = flaw
            progress.flaws.extend([flaw] if flaw else [])
            when = When(batch.starts_s[index] + batch.span_s, recording, now_s)
            self._judge(when, by_span.get(index, ()), progress, new_span=True)
        if self._span and len(batch.flaws) > 1:
            # The last span is a view, which would keep its whole block in memory while the machine idles.
            self._span = self._span._replace(samples=self._span.samples.copy())
        if -1 in by_span:
            self._judge(self._when, by_span[-1], progress, new_span=False)

    def _judge(self, when: When, windows: Sequence[Window], progress: Progress, *, new_span: bool) -> None:
        span = self._span
        assert span is not None
        judgement = self.monitor.observe(when, span, self._flaw, windows, new=new_span)
        progress.events.extend(judgement.events)
        for (_, features, verdict), label in zip(windows, judgement.labels, strict=True):
            score, mode = (verdict.score, verdict.mode) if verdict and self.score_limit else (None, None)
            self._reading = Reading(
                when.time_s, score, label, mode, span.velocity_mm_s, features, judgement.past_limit
            )
            progress.readings.append(self._reading)
        if self._learner and self._flaw is None and self.monitor.running.activity is Activity.RUNNING:
            for front_end, features, _ in windows:
                self._learner.add_window(front_end, features, when.time_s, judgement.elapsed_s / len(windows))
            if new_span:
                self._learner.add_span(span)
