"""Cuts blocks into spans: the pieces of signal that the sensor checks and the physics judge."""

from typing import NamedTuple

import numpy as np

from edge_agent.asset import Asset
from edge_agent.dsp.cutting import Cutter
from edge_agent.dsp.frontend import MIN_SLICE_SAMPLES
from edge_agent.dsp.tachometer import MIN_PULSES, means_of_parts, pulse_times, rpms_of_pulses
from edge_agent.signal import NO_CONTEXT, Block, Context, Floats, Role, Stream

SLOW_SHAFT_RPM = 600
SLOW_SPAN_S = 4.0


class Spans(NamedTuple):
    samples: Floats  # (spans, samples, channels)
    starts_s: list[float]
    span_s: float
    contexts: list[Context]


class SpanCutter:
    """A table's row is a span of one sample, and has no length.

    A span's context is that of its last block, but for the speed and load that come with its samples.
    """

    def __init__(self, stream: Stream, asset: Asset) -> None:
        self._rate_hz, self._roles, self._asset = stream.rate_hz, stream.roles, asset
        self._pulses_per_turn = stream.tacho_pulses
        self._cutter, self._operation = Cutter(MIN_SLICE_SAMPLES), Cutter(MIN_SLICE_SAMPLES)
        self._held_from_s = 0.0
        self._context = NO_CONTEXT
        self._measured_slow: bool | None = None

    @property
    def span_s(self) -> float:
        return self._cutter.length / self._rate_hz if self._rate_hz else 0.0

    def feed(self, block: Block, samples: Floats) -> list[Spans]:
        """`samples` are the block's channels that are in use."""
        self._context, operation, rate_hz = block.context, block.operation, self._rate_hz
        if rate_hz is None:
            starts_s = [block.time_s + row * block.row_s for row in range(len(samples))]
            rows = None if operation is None else operation[:, None]
            contexts = self._contexts(len(samples), rows)
            return [Spans(samples[:, None], starts_s, 0.0, contexts)] if starts_s else []
        if operation is None:
            return self._cut(samples, None, block.time_s, rate_hz)
        # One at a time, as each span's speed sets the length of the next.
        cuts, first = [], 0
        while first < len(samples):
            part = slice(first, first := first + max(self._length(rate_hz) - self._cutter.held, 1))
            cuts += self._cut(samples[part], operation[part], block.time_s + part.start / rate_hz, rate_hz)
        return cuts

    def flush(self) -> Spans | None:
        """The short span that is left before a gap."""
        tail, operation = (each.flush(at_least=MIN_SLICE_SAMPLES) for each in (self._cutter, self._operation))
        if tail is None:
            return None
        return Spans(
            tail, [self._held_from_s], tail.shape[1] / (self._rate_hz or 1), self._contexts(1, operation)
        )

    def _length(self, rate_hz: float) -> int:
        """Slow shafts need longer spans, to resolve 2 Hz and their closely spaced defect lines."""
        if (slow := self._measured_slow) is None:
            slow = (rpm := self._asset.rpm_in(self._context)) is not None and rpm < SLOW_SHAFT_RPM
        return max(round((SLOW_SPAN_S if slow else 1.0) * rate_hz), MIN_SLICE_SAMPLES)

    def _cut(self, samples: Floats, operation: Floats | None, time_s: float, rate_hz: float) -> list[Spans]:
        cutter = self._cutter
        cutter.length = self._operation.length = self._length(rate_hz)
        first_s = self._held_from_s if cutter.held else time_s
        spans, span_s = cutter.feed(samples), cutter.length / rate_hz
        operation = None if operation is None else self._operation.feed(operation)
        if not len(spans):
            self._held_from_s = first_s
            return []
        # Following each block's own time keeps a sensor's clock error from adding up.
        self._held_from_s = time_s + (len(samples) - cutter.held) / rate_hz
        starts_s = [first_s + index * span_s for index in range(len(spans))]
        return [Spans(spans, starts_s, span_s, self._contexts(len(spans), operation))]

    def _contexts(self, count: int, operation: Floats | None) -> list[Context]:
        if operation is None:
            return [self._context] * count
        return [self._read(dict(zip(self._roles, span.T, strict=True))) for span in operation]

    def _read(self, columns: dict[Role, Floats]) -> Context:
        """No pulses, or a speed of 0, do not say that the shaft stands: a broken wire gives the same."""
        context, rpms, pulses = self._context, None, 0
        if Role.LOAD in columns and (loads := means_of_parts(columns[Role.LOAD])) is not None:
            context = context._replace(load=float(loads.mean()))
        if (tacho := columns.get(Role.TACHO)) is not None and self._rate_hz:
            pulses = len(times := pulse_times(tacho))
            rpms = rpms_of_pulses(times, len(tacho), self._rate_hz, self._pulses_per_turn)
        if rpms is None and Role.RPM in columns:
            rpms = means_of_parts(np.abs(columns[Role.RPM]))
        if rpms is None or not (rpm := float(rpms.mean())):
            self._measured_slow = 0 < pulses <= MIN_PULSES or None
            return context._replace(speed_is_lost=columns.keys() != {Role.LOAD} or context.speed_is_lost)
        self._measured_slow = rpm < SLOW_SHAFT_RPM
        return context._replace(rpm=rpm, measured=True, rpms=tuple(rpms.tolist()), speed_is_lost=False)
