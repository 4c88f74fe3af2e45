"""Wires one machine's analyser, model and monitor together. No I/O and no clock."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from edge_agent.asset import Asset
from edge_agent.dsp.analyser import Analyser, Batch
from edge_agent.dsp.batching import Call, Steps, run
from edge_agent.dsp.bearing import labelled_lines_hz
from edge_agent.dsp.conform import match_channels
from edge_agent.dsp.envelope import Envelope, envelope_spectrum
from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.dsp.health import Flaw
from edge_agent.dsp.meter import Measurement, Meter
from edge_agent.dsp.orders import NO_ORDERS, order_heights_db
from edge_agent.dsp.peaks import Peaks, span_peaks
from edge_agent.dsp.physics import Physics, Span
from edge_agent.dsp.speed import Speed
from edge_agent.errors import StethosError
from edge_agent.learning.learner import Learner
from edge_agent.model.bundle import Model
from edge_agent.model.placing import Operation, Placer
from edge_agent.monitor.alarm import When
from edge_agent.monitor.coverage import beyond_text
from edge_agent.monitor.diagnosis.assessment import Assessment, axial_columns
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Event, MachineState
from edge_agent.monitor.monitor import Monitor, Window
from edge_agent.monitor.reference import SCORE_LIMIT, STOPPED, UNJUDGED, Verdict
from edge_agent.monitor.settings import AlarmSettings, limits_in_force
from edge_agent.monitor.speed_doubts import SpeedDoubts
from edge_agent.pipeline.spectra import ChannelSpectra, EnvelopeSpectrum, band_spectra, envelope_spectra
from edge_agent.signal import NO_CONTEXT, Block, Channel, Context, Floats, Gap, Stream

# When a machine has looked wrong for this long, it is measured without a pause, so that its alarm has a name.
SUSPECT_SPANS, PIECES_FOR_A_NAME = 2, 4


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
    past_limit: bool
    context: Context
    speed: Speed | None = None
    verdict: Verdict | None = None

    @property
    def shown_score(self) -> float | None:
        """A machine at rest is far from its baseline, and on a chart that would look like a fault."""
        return None if self.label in (STOPPED, UNJUDGED) else self.score


class Progress(NamedTuple):
    readings: list[Reading]
    events: list[Event]
    flaws: list[Flaw]
    assessments: list[tuple[float, Assessment]]  # each with its time

    @classmethod
    def of(cls, *events: Event) -> Progress:
        return cls([], list(events), [], [])


class Pipeline:
    """`saved` comes from an earlier `monitor.save`.

    While a `learner` listens, the model tells only whether the machine runs. `missing_model` says why a
    model that should be here is not. In both cases an alarm that a model raised stays as it is.
    """

    def __init__(
        self,
        machine: str,
        model: Model | None,
        asset: Asset,
        alarms: AlarmSettings,
        *,
        saved: bytes | None = None,
        learner: Learner | None = None,
        missing_model: str | None = None,
    ) -> None:
        self.model, self.asset = model, asset
        paused, info = (
            bool(missing_model or (learner and not learner.progress.automatic)),
            model and model.info,
        )
        self.monitor = Monitor(
            machine, info, asset.facts, alarms, saved, model_is_paused=paused, blocker=missing_model
        )
        self.score_limit = SCORE_LIMIT * alarms.sensitivity.factor if model and not paused else None
        self.velocity_limits = limits_in_force(alarms.vibration)
        self.reading: Reading | None = None
        self.context = NO_CONTEXT
        self.speed_doubts = SpeedDoubts(asset)
        # The speed that a model remembers is a nameplate's, which says nothing of this moment.
        self._given_rpm = asset.facts.rpm if model and asset.facts.rpm != model.manifest.facts.rpm else None
        self._placer = Placer(model.scorer, self.monitor.growth) if model else None
        self.learner = learner
        self._sends_bursts = asset.facts.every is not None
        self._analyser: Analyser | None = None
        self._physics: Physics | None = None
        self._meter, self._suspect_spans = Meter(), 0
        self._when = When(0.0)
        self._span: Span | None = None
        self._flaw: Flaw | None = None
        self._unspanned_s = 0.0
        self._in_stretch = self._after_loss = False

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
    def rpm(self) -> float | None:
        """The shaft's true speed, as far as it is known."""
        speed = self._span.speed if self._span else None
        return speed.rpm if speed and self.context.rpm != 0 else self.asset.rpm_in(self.context)

    @property
    def unjudged_because(self) -> str | None:
        """If the machine now runs beyond its baseline."""
        verdict = self.reading.verdict if self.reading and self.score_limit and self.monitor.runs else None
        return beyond_text(verdict) if verdict and verdict.label == UNJUDGED else None

    @property
    def hears_well(self) -> bool:
        """Whether the latest signal is the machine's, and no fault of the sensor."""
        is_deaf = self.monitor.alarms[AlarmKind.SENSOR].status.active
        return not is_deaf and (self._flaw is None or self._flaw.scorable)

    @property
    def state(self) -> MachineState:
        return self.monitor.state()[0]

    @property
    def alarms(self) -> dict[AlarmKind, AlarmStatus]:
        return {kind: alarm.status for kind, alarm in self.monitor.alarms.items()}

    def feed(self, item: Block | Gap, now_s: float = math.inf) -> Progress:
        """`now_s` is the agent's time, for live data."""
        return run(self.feed_in_steps(item, now_s))

    def feed_in_steps(self, item: Block | Gap, now_s: float) -> Steps[Progress]:
        progress = Progress.of()
        if isinstance(item, Gap):
            self._end_stretch(item, now_s, progress)
            return progress
        self.monitor.hear()
        if self._analyser is None or self._analyser.source_stream != item.stream:
            self._end_stretch(Gap(), now_s, progress)
            self._analyser = self._start(item.stream)
        self.monitor.continuous = not self._sends_bursts and item.recording is None
        duration_s = item.duration_s
        self._when, self._in_stretch = When(item.time_s + duration_s, item.recording, now_s), True
        self._unspanned_s += duration_s if item.stream.rate_hz else 0.0
        self.context = item.context if item.operation is None else self.context
        for batch in (yield from self._analyser.feed_in_steps(item)):
            yield from self._observe(batch, progress)
        return progress

    def spectra(self) -> list[ChannelSpectra]:
        """Of the latest window; empty before the first, and for a table."""
        front_end, reading = self.front_end, self.reading
        if not (isinstance(front_end, SignalFrontEnd) and reading):
            return []
        reference = self.model.scorer.reference if self.model else None
        mode = reference.modes[reading.mode] if reference and reading.mode is not None else None
        if mode and reading.verdict and (expected := reading.verdict.expected) is not None:
            mode = msgspec.structs.replace(mode, centre=expected.tolist())
        bands = band_spectra(front_end, reading.features, mode)
        envelopes: Sequence[EnvelopeSpectrum | None] = [None] * len(self.channels)
        if envelope := self._envelope():
            lines_hz = labelled_lines_hz(self.asset.facts.bearings, self.rpm)
            envelopes = envelope_spectra(envelope, reference.envelope if reference else None, lines_hz)
        return [
            ChannelSpectra(*parts)
            for parts in zip(self.channels, bands[::2], bands[1::2], envelopes, strict=True)
        ]

    def _envelope(self) -> Envelope | None:
        """The one that the monitor judges, or else that of the last span."""
        if judged := self.monitor.envelope:
            return judged.at_rpm(self.rpm)
        span = self._span
        usable = span and (self._flaw is None or self._flaw.scorable)
        return envelope_spectrum(span.samples, span.stream.rate_hz or 0.0) if span and usable else None

    def _start(self, stream: Stream) -> Analyser:
        front_end = self.model.manifest.front_end if self.model else self._begun_front_end(stream)
        analyser = Analyser(stream, front_end, self.asset, self.monitor.repeats)
        self.monitor.channels = analyser.stream.channels
        self._physics = Physics(
            analyser.stream, self.asset, self.model.scorer.reference.rpms if self.model else ()
        )
        self._meter = Meter(front_end.channels if front_end else None)
        axial_columns(self.asset.facts, analyser.stream.channels)
        self.reading = self._span = None
        return analyser

    def _begun_front_end(self, stream: Stream) -> FrontEnd | None:
        """Files whose measured rates differ a little must all be learned with the same features.

        Learning that nobody asked for starts again for another kind of signal, and never refuses it.
        """
        begun = self.learner.front_end if self.learner else None
        if begun and self.learner and self.learner.progress.automatic:
            try:
                match_channels(stream, begun, picked_by_user=self.asset.facts.channel is not None)
            except StethosError:
                return None
        return begun

    def _end_stretch(self, gap: Gap, now_s: float, progress: Progress) -> None:
        self._when = self._when._replace(now_s=now_s)
        if self._analyser and self._physics and self._in_stretch:
            recorded, lossy = self._when.recording is not None, bool(gap.lost_samples)
            whole = recorded or (self._sends_bursts and not (lossy or self._after_loss))
            for batch in self._analyser.flush(whole_snapshot=whole):
                run(self._observe(batch, progress))
            self._physics.begin_snapshot()
            snapshot = not (self.monitor.continuous or lossy)
            self._assess(
                self._when, self._meter.end_snapshot() if snapshot else self._meter.end_stretch(), progress
            )
            progress.events.extend(self.monitor.end_stretch(self._when, self._unspanned_s, snapshot=snapshot))
        self._unspanned_s, self._in_stretch, self._after_loss = 0.0, False, bool(gap.lost_samples)
        if gap.rewinds:
            self.monitor.repeats.forget()

    def _observe(self, batch: Batch, progress: Progress) -> Steps[None]:
        assert self._physics is not None
        front_end = self.front_end
        verdicts = (yield Call(self.model.scorer.score, batch.features)) if self.model else []
        by_span: dict[int, list[Window]] = {}
        for row, ending_span in enumerate(batch.ending_spans):
            assert front_end is not None
            window = Window(front_end, batch.features[row], verdicts[row] if verdicts else None)
            by_span.setdefault(ending_span, []).append(window)
        _, recording, now_s = self._when
        for index, flaw in enumerate(batch.flaws):
            self._unspanned_s -= batch.span_s
            usable = flaw is None or flaw.scorable
            self.context = batch.contexts[index]
            self._span = yield from self._physics.measure(
                batch.spans[index], batch.span_s, self.context, usable=usable
            )
            self._flaw = flaw
            progress.flaws.extend([flaw] if flaw else [])
            when = When(batch.starts_s[index] + batch.span_s, recording, now_s)
            self._judge(when, by_span.get(index, []), progress, new_span=True)
            self._measure(when, self._span, progress)
        if self._span and len(batch.flaws) > 1:
            # The last span is a view, which would keep its whole block in memory while the machine idles.
            self._span = self._span._replace(samples=self._span.samples.copy("K"))
        if -1 in by_span:
            self._judge(self._when, by_span[-1], progress, new_span=False)

    def _judge(self, when: When, windows: list[Window], progress: Progress, *, new_span: bool) -> None:
        span = self._span
        assert span is not None
        contexts = [span.context.part(at, len(windows)) for at in range(len(windows))]
        lines, overruled = _SpanLines(span), False
        for at, (front_end, features, plain) in enumerate(windows):
            if self._placer and plain:
                told = self._operation(span, contexts[at])
                placed = self._placer.judge(features, plain, told, lines.peaks, lines.orders)
                if placed is not plain:
                    windows[at] = Window(front_end, features, placed)
                    overruled |= placed.overrules
        judgement = self.monitor.observe(when, span, self._flaw, windows, new=new_span)
        progress.events.extend(judgement.events)
        if new_span and self.monitor.runs:
            self.speed_doubts.check(
                span.context, span.speed, max(judgement.elapsed_s, span.duration_s, 1.0), overruled=overruled
            )
        for (_, features, verdict), label, context in zip(windows, judgement.labels, contexts, strict=True):
            score, mode = (verdict.score, verdict.mode) if verdict and self.score_limit else (None, None)
            self.reading = Reading(
                when.time_s,
                score,
                label,
                mode,
                span.velocity_mm_s,
                features,
                judgement.past_limit,
                context,
                span.speed,
                verdict,
            )
            progress.readings.append(self.reading)
        if self.learner and self._flaw is None and self.monitor.runs:
            each_s = judgement.elapsed_s / max(len(windows), 1)
            if new_span:
                self.learner.add_span(span)
            for (front_end, features, _), context in zip(windows, contexts, strict=True):
                self.learner.add_window(front_end, features, when.time_s, context, each_s)
                self.learner.progress.grown_windows += (
                    self.learner.progress.after_repair and self.monitor.has_grown
                )

    def _measure(self, when: When, span: Span, progress: Progress) -> None:
        """Clipping makes harmonics, which would be taken for the machine's."""
        if not self.monitor.runs or (self._flaw and not self._flaw.stale):
            self._meter.interrupt()
            return
        self._suspect_spans = self._suspect_spans + 1 if self.monitor.is_suspect else 0
        if self._suspect_spans == SUSPECT_SPANS:
            self._meter.hurry(PIECES_FOR_A_NAME)
        self._assess(when, self._meter.add(span), progress)

    def _assess(self, when: When, measurement: Measurement | None, progress: Progress) -> None:
        if not (measurement and self.monitor.runs):
            return
        progress.events.extend(self.monitor.assess(when, measurement, fresh=self._flaw is None))
        assert self.monitor.condition.latest is not None
        progress.assessments.append((when.time_s, self.monitor.condition.latest))
        if self.learner and self._flaw is None:
            self.learner.add_measurement(measurement)
        if measurement.speed and (self.monitor.is_unsettled or (self.learner and self.learner.wants_spectra)):
            self._meter.hurry()

    def _operation(self, span: Span, context: Context) -> Operation:
        assert self._physics is not None
        if context.rpm and self._physics.speeds.is_plausible(context.rpm):
            told = Operation(context.rpm, context.load)
        else:
            has_failed = context.speed_is_lost or context.rpm is not None
            told = Operation(None if has_failed else self._given_rpm, context.load, firm=False)
        if span.speed and span.speed.confirmed and span.speed.is_near(told.rpm):
            return told._replace(shown=True)
        return told


class _SpanLines:
    """What a model may ask of a span. Each is worked out at need, and once for all its windows."""

    def __init__(self, span: Span) -> None:
        self._span, self._rate_hz = span, span.stream.rate_hz or 0.0
        self._peaks: Peaks | None = None
        self._orders: Floats | None = None

    def peaks(self) -> Peaks:
        if self._peaks is None:
            self._peaks = span_peaks(self._span.samples, self._rate_hz, self._span.powers)
        return self._peaks

    def orders(self) -> Floats:
        span, rate_hz = self._span, self._rate_hz
        if self._orders is None and span.speed:
            envelope = span.envelope or envelope_spectrum(span.samples, rate_hz, span.context.rpms)
            envelope = envelope and envelope._replace(rpm=span.speed.rpm)
            self._orders = order_heights_db(span.samples, rate_hz, envelope)
        return NO_ORDERS if self._orders is None else self._orders
