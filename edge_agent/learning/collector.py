"""Collects the features of recordings, and chooses the front end that suits them."""

from collections import defaultdict
from dataclasses import dataclass, field

import msgspec
import numpy as np

from edge_agent.asset import Asset, Facts
from edge_agent.dsp.analyser import Analyser, Batch
from edge_agent.dsp.batching import run
from edge_agent.dsp.envelope import EnvelopeMean
from edge_agent.dsp.frontend import (
    MIN_SLICE_SAMPLES,
    SLICE_S,
    FrontEnd,
    Spacing,
    design_front_end,
)
from edge_agent.dsp.health import Flaw, Symptom
from edge_agent.dsp.orders import NO_ORDERS, order_heights_db
from edge_agent.dsp.peaks import NO_PEAKS, Peaks, span_peaks
from edge_agent.dsp.physics import Physics
from edge_agent.errors import StethosError
from edge_agent.learning.spectrum_collector import SpectrumCollector
from edge_agent.learning.windowing import ENOUGH_WINDOWS, joined_by_name, with_best_window
from edge_agent.model.features import FeatureRecording, FeatureSet
from edge_agent.monitor.diagnosis.assessment import axial_columns
from edge_agent.monitor.reference import EnvelopeBaseline
from edge_agent.monitor.screening import Screening
from edge_agent.monitor.speed_doubts import SpeedDoubts
from edge_agent.signal import NO_CONTEXT, Block, Floats, Gap, Stream

MIN_SHORTENED_SLICE_S = 0.25
ENVELOPES_PER_DOUBLING = 8
SCREENED_ONE_IN = 5
PEAKS_AT_FIRST, PEAKS_ONE_IN = 8, 3


@dataclass
class _Stretch:
    """Unbroken features of one recording."""

    name: str
    features: list[Floats] = field(default_factory=list)
    times_s: list[float] = field(default_factory=list)
    contexts: list[tuple[float | None, ...]] = field(default_factory=list)
    peaks: list[Peaks] = field(default_factory=list)
    orders: list[Floats] = field(default_factory=list)


class FeatureCollector:
    """Give it a `front_end` to match a model. Otherwise it designs one, for `stream` or the first block's,
    at `rate_hz` or that stream's.

    Data that is to be learned as healthy is shown to a `screening`. Only the trainer needs it `with_orders`.
    """

    def __init__(
        self,
        facts: Facts,
        *,
        front_end: FrontEnd | None = None,
        spacing: Spacing = Spacing.MEL,
        rate_hz: float | None = None,
        stream: Stream | None = None,
        screening: Screening | None = None,
        with_orders: bool = False,
    ) -> None:
        self._with_orders, self._orders = with_orders, NO_ORDERS
        self._screening = screening
        self._stream = stream
        self.seconds = 0.0
        self.first_flaws: dict[Symptom, tuple[str, int]] = {}  # the recording and the channel's number
        self.clipped_s: defaultdict[int, float] = defaultdict(float)  # by the channel's number
        self._facts = facts
        self._front_end = front_end
        self._window_is_fixed = front_end is not None
        self._spacing = spacing
        self._rate_hz = rate_hz
        self._waiting: list[Block | Gap] = []
        self._analyser: Analyser | None = None
        self._physics: Physics | None = None
        self._stretches = [_Stretch("")]
        self._end_s, self._context = 0.0, NO_CONTEXT
        self._envelopes = EnvelopeMean()
        self._spectra: SpectrumCollector | None = None
        self._spans_seen = self._spans_in_stretch = 0
        self._repeating, self._peaks = False, NO_PEAKS
        self.speed_doubts = SpeedDoubts(Asset.of(facts))

    def feed(self, item: Block | Gap) -> None:
        if isinstance(item, Block):
            self.seconds += len(item.samples) / (item.stream.rate_hz or 1)
        if self._front_end is not None:
            self._analyse(item)
            return
        self._waiting.append(item)
        if self.seconds >= ENOUGH_WINDOWS * SLICE_S:
            self._design()

    def finish(self) -> FeatureSet:
        if self._front_end is None:
            self._design()
        self._analyse(Gap())
        assert self._front_end is not None
        stretches = [
            FeatureRecording.of(
                each.name, np.concatenate(each.features), each.times_s, each.contexts, each.peaks, each.orders
            )
            for each in self._stretches
            if each.times_s
        ]
        facts, envelope = remembered(self._facts, self._front_end), EnvelopeBaseline.of(self._envelopes)
        found = FeatureSet(
            self._front_end, stretches, facts, envelope, self._spectra.points if self._spectra else []
        )
        return joined_by_name(found if self._window_is_fixed else with_best_window(found))

    def _design(self) -> None:
        streams = [item.stream for item in self._waiting if isinstance(item, Block)]
        if not streams:
            raise StethosError("There are no samples to learn from", "Give recordings that hold some signal")
        self._front_end = _design_for(self._stream or streams[0], self._waiting, self._rate_hz, self._spacing)
        waiting, self._waiting = self._waiting, []
        for item in waiting:
            self._analyse(item)

    def _analyse(self, item: Block | Gap) -> None:
        if isinstance(item, Gap):
            self._take(self._analyser.flush() if self._analyser else [])
            self._break_stretch()
            if self._spectra:
                self._spectra.end_stretch()
            self._spans_in_stretch, self._peaks, self._orders = 0, NO_PEAKS, NO_ORDERS
            return
        if self._analyser is None or self._analyser.source_stream != item.stream:
            self._analyse(Gap())
            self._analyser = Analyser(item.stream, self._front_end, Asset.of(self._facts))
            self._physics = Physics(self._analyser.stream, Asset.of(self._facts))
            axial_columns(self._facts, self._analyser.stream.channels)
            assert self._front_end is not None
            points = self._spectra.points if self._spectra else []
            self._spectra = SpectrumCollector(self._analyser.stream, self._front_end, self._facts, points)
        self._stretches[-1].name = item.recording or "live"
        self._take(self._analyser.feed(item))

    def _take(self, batches: list[Batch]) -> None:
        for batch in batches:
            ends_s = [start_s + batch.span_s for start_s in batch.starts_s] or [self._end_s]
            self._end_s = ends_s[-1]
            repeating = [flaw is not None and flaw.symptom is Symptom.REPEATED for flaw in batch.flaws]
            repeating = repeating or [self._repeating]
            self._repeating = repeating[-1]
            measured = [(self._measure(batch, at), self._orders) for at in range(len(batch.flaws))]
            peaks, orders = zip(*measured or [(self._peaks, self._orders)], strict=True)
            contexts = batch.contexts or [self._context]
            self._context, self._peaks = contexts[-1], peaks[-1]
            stretch, ending = self._stretches[-1], batch.ending_spans
            if new := [row for row, span in enumerate(ending) if not repeating[span]]:
                stretch.features.append(batch.features[new])
                stretch.times_s += [ends_s[ending[row]] for row in new]
                stretch.contexts += [
                    contexts[ending[row]].part(*batch.part_of_span(row)).stored for row in new
                ]
                stretch.peaks += [peaks[ending[row]] for row in new]
                stretch.orders += [orders[ending[row]] for row in new]
            for flaw in batch.flaws:
                if flaw and flaw.symptom is not Symptom.RESENT:
                    self._note(flaw, batch.span_s)

    def _measure(self, batch: Batch, at: int) -> Peaks:
        """The physics of some of the spans."""
        assert self._physics is not None
        span, flaw, context, span_s = batch.spans[at], batch.flaws[at], batch.contexts[at], batch.span_s
        if self._spectra and span_s:
            self._spectra.add(span, span_s, context, is_sound=flaw is None)
        if not span_s or (flaw and flaw.symptom is not Symptom.CLIPPED):
            return NO_PEAKS
        self._spans_in_stretch += 1
        self._spans_seen += flaw is None
        speeds, envelope = self._physics.speeds, None
        needs_orders = self._with_orders and has_peaks(self._spans_in_stretch) and speeds.told_rpm(context)
        is_for_baseline = flaw is None and is_sampled(self._spans_seen)
        self._physics.begin_snapshot()
        if self._screening is not None and self._spans_in_stretch % SCREENED_ONE_IN == 1:
            if (measured := run(self._physics.measure(span, span_s, context))).kurtoses:
                self._screening.add(measured, self._facts.bearings)
            self.speed_doubts.check(context, measured.speed, SCREENED_ONE_IN * span_s)
            envelope = measured.envelope
        if needs_orders or is_for_baseline:
            envelope = envelope or speeds.refine(span, context)
        if needs_orders:
            self._orders = order_heights_db(span, len(span) / span_s, envelope)
        if is_for_baseline and envelope:
            self._envelopes.add(envelope)
        return span_peaks(span, len(span) / span_s) if has_peaks(self._spans_in_stretch) else NO_PEAKS

    def _note(self, flaw: Flaw, span_s: float) -> None:
        assert self._analyser is not None
        channel = self._analyser.stream.channels[flaw.column].number
        if flaw.symptom is Symptom.CLIPPED:
            self.clipped_s[channel] += span_s
            return
        self.first_flaws.setdefault(flaw.symptom, (self._stretches[-1].name, channel))
        self._break_stretch()

    def _break_stretch(self) -> None:
        if self._stretches[-1].times_s:
            self._stretches.append(_Stretch(self._stretches[-1].name))


def has_peaks(span_number: int) -> bool:
    """Each mode needs the tones of only a few of its windows."""
    return span_number <= PEAKS_AT_FIRST or span_number % PEAKS_ONE_IN == 0


def is_sampled(span_number: int) -> bool:
    """For the envelope baseline: ever more sparsely, so that hours of data cost hardly more than minutes."""
    return span_number % (1 << (span_number // (2 * ENVELOPES_PER_DOUBLING)).bit_length()) == 0


def remembered(facts: Facts, front_end: FrontEnd) -> Facts:
    """Picks are remembered by name where there are names, so that the order of columns never matters."""
    names = tuple(channel.name for channel in front_end.channels if channel.name)
    if facts.channel and len(names) == len(front_end.channels):
        return msgspec.structs.replace(facts, channel=names)
    return facts


def _design_for(
    stream: Stream, items: list[Block | Gap], rate_hz: float | None, spacing: Spacing
) -> FrontEnd:
    if stream.rate_hz is None:
        return design_front_end(None, stream.channels, recording_s=0.0)
    rate_hz = rate_hz or stream.rate_hz
    stretches_s = [0.0]
    for item in items:
        if isinstance(item, Gap):
            stretches_s.append(0.0)
        else:
            stretches_s[-1] += len(item.samples) / (item.stream.rate_hz or 1)
    # Weighted by length, so that stubs between gaps do not set the slice.
    typical_s = float(np.quantile(stretches_s, 0.5, weights=stretches_s, method="inverted_cdf"))
    if typical_s * rate_hz < MIN_SLICE_SAMPLES:
        raise StethosError(
            f"The recordings hold only about {typical_s * rate_hz:.0f} unbroken samples each",
            f"Give recordings of at least {MIN_SLICE_SAMPLES} samples, or use `train --label` for a table",
        )
    shortest_s = max(MIN_SHORTENED_SLICE_S, 2 * MIN_SLICE_SAMPLES / rate_hz)
    slice_s = min(typical_s, max(sum(stretches_s) / ENOUGH_WINDOWS, shortest_s))
    return design_front_end(rate_hz, stream.channels, recording_s=slice_s, spacing=spacing)
