"""Cuts blocks into spans: the pieces of signal that the sensor checks and the physics judge."""

from typing import NamedTuple

from edge_agent.dsp.cutting import Cutter
from edge_agent.dsp.frontend import MIN_SLICE_SAMPLES
from edge_agent.signal import Floats

SLOW_SHAFT_RPM = 600


class Spans(NamedTuple):
    samples: Floats  # (spans, samples, channels)
    starts_s: list[float]
    span_s: float


class SpanCutter:
    """A table's row is a span of one sample, and has no length."""

    def __init__(self, rate_hz: float | None) -> None:
        self._rate_hz = rate_hz
        self._cutter = Cutter(MIN_SLICE_SAMPLES)
        self._held_from_s = 0.0

    @property
    def span_s(self) -> float:
        return self._cutter.length / self._rate_hz if self._rate_hz else 0.0

    def feed(self, samples: Floats, time_s: float, row_s: float, rpm: float | None) -> Spans:
        cutter, rate_hz = self._cutter, self._rate_hz
        if rate_hz is None:
            return Spans(samples[:, None], [time_s + row * row_s for row in range(len(samples))], 0.0)
        # Slow shafts need longer spans, to resolve 2 Hz and their closely spaced defect lines.
        wanted_s = 4.0 if rpm is not None and rpm < SLOW_SHAFT_RPM else 1.0
        cutter.length = max(round(wanted_s * rate_hz), MIN_SLICE_SAMPLES)
        first_s = self._held_from_s if cutter.held else time_s
        spans, span_s = cutter.feed(samples), cutter.length / rate_hz
        # Following each block's own time keeps a sensor's clock error from adding up.
        self._held_from_s = time_s + (len(samples) - cutter.held) / rate_hz if len(spans) else first_s
        return Spans(spans, [first_s + index * span_s for index in range(len(spans))], span_s)

    def flush(self) -> Spans | None:
        """The short span that is left before a gap."""
        tail = self._cutter.flush(at_least=MIN_SLICE_SAMPLES)
        return (
            None if tail is None else Spans(tail, [self._held_from_s], tail.shape[1] / (self._rate_hz or 1))
        )
