"""The one path from blocks to features, shared by learning, training, replay and the live agent."""

import bisect
import itertools
from dataclasses import dataclass

import numpy as np

from edge_agent.asset import Asset
from edge_agent.dsp.batching import Steps, run
from edge_agent.dsp.conform import match_channels
from edge_agent.dsp.frontend import FrontEnd, design_front_end
from edge_agent.dsp.health import Flaw, find_flaws
from edge_agent.dsp.repeats import Repeats
from edge_agent.dsp.spans import SpanCutter, Spans
from edge_agent.dsp.windows import Rows, Windows, windows_of
from edge_agent.signal import Block, Context, Floats, Stream


@dataclass(slots=True)
class Batch:
    """Consecutive spans, and the windows that they complete."""

    spans: Floats  # (spans, samples, channels)
    starts_s: list[float]
    span_s: float
    contexts: list[Context]
    flaws: list[Flaw | None]
    features: Floats  # (windows, features)
    ending_spans: list[int]  # for each window; -1 if it ended with the stream, after the last span

    def part_of_span(self, row: int) -> tuple[int, int]:
        """Which of the windows that end in its span this one is, and how many they are."""
        first = bisect.bisect_left(self.ending_spans, span := self.ending_spans[row])
        return row - first, bisect.bisect_right(self.ending_spans, span) - first


class Analyser:
    """Analyses one stream. With no front end given, it designs one to suit the spans that it sees."""

    def __init__(
        self, stream: Stream, front_end: FrontEnd | None, asset: Asset, repeats: Repeats | None = None
    ) -> None:
        self.source_stream = stream
        self._repeats = repeats or Repeats()
        self._self_designed = front_end is None
        every_column = list(range(len(stream.channels)))
        columns = every_column
        if front_end is not None:
            columns = match_channels(stream, front_end, picked_by_user=asset.facts.channel is not None)
        self._columns = None if columns == every_column else columns
        self.stream = stream.of_columns(columns)
        self._full_scales = self.stream.full_scales
        self._spans = SpanCutter(stream, asset)
        self.front_end: FrontEnd | None = None
        self._windows: Windows | Rows | None = None
        if front_end or stream.rate_hz is None:
            self._adopt(front_end or self._design(0.0))

    def feed(self, block: Block) -> list[Batch]:
        return run(self.feed_in_steps(block))

    def feed_in_steps(self, block: Block) -> Steps[list[Batch]]:
        samples = block.samples if self._columns is None else block.samples[:, self._columns]
        batches = []
        for cut in self._spans.feed(block, samples):
            batches += yield from self._analyse(cut)
        return batches

    def flush(self, *, whole_snapshot: bool = True) -> list[Batch]:
        """What remains before a gap. Only a snapshot may set the length of a window; a stub may not."""
        if self.front_end is None and not whole_snapshot:
            self._adopt(self._design(self._spans.span_s))
        batches = run(self._analyse(tail)) if (tail := self._spans.flush()) else []
        if self._windows is not None and len(features := self._windows.flush()):
            no_spans = np.empty((0, 0, 0), np.float32)
            batches.append(Batch(no_spans, [], 0.0, [], [], features, [-1] * len(features)))
        self._repeats.end_stretch()
        return batches

    def _analyse(self, cut: Spans) -> Steps[list[Batch]]:
        spans, starts_s, span_s, contexts = cut
        if spans.shape[2] > 1:
            # Every later step works along one channel, so each channel's samples are put together once.
            spans = np.ascontiguousarray(spans.transpose(0, 2, 1)).transpose(0, 2, 1)
        found = find_flaws(spans, self._full_scales)
        flaws = [flaw or self._repeats.check(span) for flaw, span in zip(found, spans, strict=True)]
        if not any(flaws):
            features, ending_spans = yield from self._features(spans, span_s)
            return [Batch(spans, starts_s, span_s, contexts, flaws, features, ending_spans)]
        batches, first = [], 0
        for usable, alike in itertools.groupby(flaws, lambda flaw: flaw is None or flaw.scorable):
            part = slice(first, first := first + len(list(alike)))
            features, ending_spans = (
                (yield from self._features(spans[part], span_s)) if usable else self._skip()
            )
            batches.append(
                Batch(
                    spans[part], starts_s[part], span_s, contexts[part], flaws[part], features, ending_spans
                )
            )
        return batches

    def _features(self, spans: Floats, span_s: float) -> Steps[tuple[Floats, list[int]]]:
        if self.front_end is None or (self._self_designed and self._outgrown(self.front_end, span_s)):
            self._adopt(self._design(span_s))
        assert self._windows is not None
        return self._windows.feed(spans)

    def _skip(self) -> tuple[Floats, list[int]]:
        """A dead or garbled span is a gap."""
        if self._windows is not None:
            self._windows.flush()
        return np.empty((0, 0), np.float32), []

    def _outgrown(self, front_end: FrontEnd, span_s: float) -> bool:
        """Whether the first span was a stub, and not a snapshot like those to come."""
        return span_s >= 2 * front_end.window_s > 0 and self._design(span_s).window_s > front_end.window_s

    def _design(self, span_s: float) -> FrontEnd:
        return design_front_end(self.stream.rate_hz, self.stream.channels, recording_s=span_s)

    def _adopt(self, front_end: FrontEnd) -> None:
        self.front_end, self._windows = front_end, windows_of(front_end, self.stream)
