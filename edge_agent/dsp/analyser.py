"""The one path from blocks to features, shared by learning, training, replay and the live agent."""

import itertools
from dataclasses import dataclass

import msgspec
import numpy as np

from edge_agent.dsp.conform import match_channels, unit_gains
from edge_agent.dsp.cutting import Cutter
from edge_agent.dsp.frontend import (
    MIN_SLICE_SAMPLES,
    FrontEnd,
    SignalFrontEnd,
    TableFrontEnd,
    design_front_end,
)
from edge_agent.dsp.health import Flaw, find_flaws
from edge_agent.dsp.repeats import Repeats
from edge_agent.dsp.windows import Windows
from edge_agent.facts import Facts
from edge_agent.signal import Block, Floats, Stream

SLOW_SHAFT_RPM = 600


def span_seconds(rpm: float | None) -> float:
    """Slow shafts need longer spans, to resolve 2 Hz and their closely spaced defect lines."""
    return 4.0 if rpm is not None and rpm < SLOW_SHAFT_RPM else 1.0


@dataclass(slots=True)
class Batch:
    """Consecutive spans, and the windows that they complete."""

    spans: Floats  # (spans, samples, channels)
    starts_s: list[float]
    span_s: float
    flaws: list[Flaw | None]
    features: Floats  # (windows, features)
    ending_spans: list[int]  # for each window; -1 if it ended with the stream, after the last span


class Analyser:
    """Analyses one stream. With no front end given, it designs one to suit the spans that it sees."""

    def __init__(
        self, stream: Stream, front_end: FrontEnd | None, facts: Facts, repeats: Repeats | None = None
    ) -> None:
        self.source_stream = stream
        self._repeats = repeats or Repeats()
        self._self_designed = front_end is None
        if front_end is None and stream.rate_hz is None:
            front_end = TableFrontEnd(channels=stream.channels)
        self.front_end = front_end
        every_column = list(range(len(stream.channels)))
        columns = every_column
        if front_end is not None:
            columns = match_channels(stream, front_end, picked_by_user=facts.channel is not None)
        self._columns = None if columns == every_column else columns
        self.stream = msgspec.structs.replace(stream, channels=tuple(stream.channels[i] for i in columns))
        self._rate_hz = stream.rate_hz or 0.0
        self._spans = Cutter(MIN_SLICE_SAMPLES)
        self.follow_speed(facts.rpm)
        self._windows: Windows | None = None
        if isinstance(front_end, SignalFrontEnd):
            self._adopt(front_end)
        self._held_from_s = 0.0

    def follow_speed(self, rpm: float | None) -> None:
        self._spans.length = max(round(span_seconds(rpm) * self._rate_hz), MIN_SLICE_SAMPLES)

    def feed(self, block: Block) -> list[Batch]:
        samples = block.samples if self._columns is None else block.samples[:, self._columns]
        if not len(samples):
            return []
        if isinstance(self.front_end, TableFrontEnd):
            times_s = [block.time_s + row * block.row_s for row in range(len(samples))]
            return self._analyse(samples[:, None], times_s)
        first_s = self._held_from_s if self._spans.held else block.time_s
        spans = self._spans.feed(samples)
        if not len(spans):
            self._held_from_s = first_s
            return []
        # Following each block's own time keeps a sensor's clock error from adding up.
        self._held_from_s = block.time_s + (len(samples) - self._spans.held) / self._rate_hz
        span_s = self._spans.length / self._rate_hz
        return self._analyse(spans, [first_s + index * span_s for index in range(len(spans))])

    def flush(self, *, whole_snapshot: bool = True) -> list[Batch]:
        """What remains before a gap. Only a snapshot may set the length of a window; a stub may not."""
        if self.front_end is None and not whole_snapshot:
            self._adopt(self._design(self._spans.length))
        tail = self._spans.flush(at_least=MIN_SLICE_SAMPLES)
        batches = [] if tail is None else self._analyse(tail, [self._held_from_s])
        if self._windows is not None and len(features := self._windows.flush()):
            no_spans = np.empty((0, 0, 0), np.float32)
            batches.append(Batch(no_spans, [], 0.0, [], features, [-1] * len(features)))
        self._repeats.end_stretch()
        return batches

    def _analyse(self, spans: Floats, starts_s: list[float]) -> list[Batch]:
        found = find_flaws(spans, self.stream.full_scale)
        flaws = [flaw or self._repeats.check(span) for flaw, span in zip(found, spans, strict=True)]
        span_s = spans.shape[1] / self._rate_hz if self._rate_hz else 0.0
        if not any(flaws):
            return [Batch(spans, starts_s, span_s, flaws, *self._features(spans))]
        batches, first = [], 0
        for usable, run in itertools.groupby(flaws, lambda flaw: flaw is None or flaw.scorable):
            part = slice(first, first := first + len(list(run)))
            features, ending_spans = self._features(spans[part]) if usable else self._skip()
            batches.append(Batch(spans[part], starts_s[part], span_s, flaws[part], features, ending_spans))
        return batches

    def _features(self, spans: Floats) -> tuple[Floats, list[int]]:
        if isinstance(self.front_end, TableFrontEnd):
            gains = unit_gains(self.stream.channels, self.front_end.channels)
            return spans[:, 0] * (1 if gains is None else gains), list(range(len(spans)))
        if self.front_end is None or (self._self_designed and self._outgrown(self.front_end, spans.shape[1])):
            self._adopt(self._design(spans.shape[1]))
        assert self._windows is not None
        return self._windows.feed(spans)

    def _skip(self) -> tuple[Floats, list[int]]:
        """A dead or garbled span is a gap."""
        if self._windows is not None:
            self._windows.flush()
        return np.empty((0, 0), np.float32), []

    def _outgrown(self, front_end: SignalFrontEnd, span_samples: int) -> bool:
        """Whether the first span was a stub, and not a snapshot like those to come."""
        doubled = span_samples >= 2 * front_end.slice_samples
        return doubled and self._design(span_samples).slice_samples > front_end.slice_samples

    def _design(self, span_samples: int) -> SignalFrontEnd:
        return design_front_end(self._rate_hz, self.stream.channels, recording_s=span_samples / self._rate_hz)

    def _adopt(self, front_end: SignalFrontEnd) -> None:
        self.front_end, self._windows = front_end, Windows(front_end, self.stream, self._rate_hz)
