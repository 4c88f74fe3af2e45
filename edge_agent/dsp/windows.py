"""Spans of signal to the model's windows: units, resampling, slices, pooling."""

import math

import numpy as np

from edge_agent.dsp.bands import BandLevels, band_levels, pool
from edge_agent.dsp.batching import BATCH_SAMPLES, Call, Steps
from edge_agent.dsp.conform import unit_gains
from edge_agent.dsp.cutting import Cutter, centred
from edge_agent.dsp.frontend import MIN_TAIL_SHARE, FrontEnd, SignalFrontEnd
from edge_agent.signal import Floats, Stream

# Closer rates than this move no tone out of its bin.
SAME_RATE_TOLERANCE = 2e-4


class Rows:
    """A table's rows are its windows, once they are in the model's units."""

    def __init__(self, front_end: FrontEnd, stream: Stream) -> None:
        self._gains = unit_gains(stream, front_end.channels) or (1.0,)

    def feed(self, spans: Floats) -> Steps[tuple[Floats, list[int]]]:
        return (yield Call(_scaled, spans[:, 0], (self._gains,))), list(range(len(spans)))

    def flush(self) -> Floats:
        return np.empty((0, 0), np.float32)


class Windows:
    """Streams the features of one machine. `stream` lists its channels in the model's order."""

    def __init__(self, front_end: SignalFrontEnd, stream: Stream) -> None:
        rate_hz = stream.rate_hz or 0.0
        self._front_end = front_end
        self._measuring = band_levels(front_end), unit_gains(stream, front_end.channels)
        self._slices = Cutter(front_end.slice_samples)
        self._windows = Cutter(front_end.slices_per_window)
        self._nothing = np.empty((0, front_end.feature_count), np.float32)
        self._resampler = None
        self._bias: Floats | None = None
        if not math.isclose(rate_hz, front_end.rate_hz, rel_tol=SAME_RATE_TOLERANCE):
            import soxr  # most agents never need its memory

            self._resampler = soxr.ResampleStream(rate_hz, front_end.rate_hz, len(stream.channels))
        self._spans_are_windows = self._resampler is None and front_end.slices_per_window == 1

    def feed(self, spans: Floats) -> Steps[tuple[Floats, list[int]]]:
        """The windows that (spans, samples, channels) complete, and the span that ends each."""
        if self._spans_are_windows and spans.shape[1] == self._slices.length and not self._slices.held:
            return (yield Call(_levels, spans, self._measuring)), list(range(len(spans)))
        if self._resampler is None:
            samples, lengths = spans.reshape(-1, spans.shape[2]), [spans.shape[1]] * len(spans)
        else:
            # Span by span, so that the output does not depend on how the input was cut into blocks.
            parts = [self._resample(span) for span in spans]
            samples, lengths = np.concatenate(parts), [len(part) for part in parts]
        window_samples = self._slices.length * self._windows.length
        held = self._windows.held * self._slices.length + self._slices.held
        ending_spans: list[int] = []
        for span, length in enumerate(lengths):
            completed, held = divmod(held + length, window_samples)
            ending_spans += [span] * completed
        slices = self._slices.feed(samples)
        levels = (yield Call(_levels, slices, self._measuring)) if len(slices) else self._nothing
        return self._pool(levels), ending_spans

    def flush(self) -> Floats:
        """The last windows before a gap. The next span starts afresh."""
        levels = [self._nothing]
        if self._resampler is not None and self._bias is not None:
            rest = self._resampler.resample_chunk(np.empty((0, len(self._bias)), np.float32), last=True)
            levels.append(self._measure(self._slices.feed(rest)))
            self._resampler.clear()
            self._bias = None
        if (short_slice := self._slices.flush(MIN_TAIL_SHARE * self._slices.length)) is not None:
            levels.append(self._measure(short_slice))
        windows = self._pool(np.concatenate(levels))
        if (short_window := self._windows.flush(MIN_TAIL_SHARE * self._windows.length)) is not None:
            windows = np.concatenate((windows, pool(self._front_end, short_window)))
        return windows

    def _resample(self, span: Floats) -> Floats:
        assert self._resampler is not None
        if self._bias is None:
            # The filter starts from zero, so gravity would enter it as a step and ring like an impact.
            self._bias = span.mean(axis=0)
        resampled: Floats = self._resampler.resample_chunk(span - self._bias)
        return resampled

    def _measure(self, slices: Floats) -> Floats:
        return _levels(slices, *self._measuring) if len(slices) else self._nothing

    def _pool(self, levels: Floats) -> Floats:
        if self._windows.length == 1:
            return levels
        windows = self._windows.feed(levels)
        return pool(self._front_end, windows) if len(windows) else self._nothing


def _levels(slices: Floats, bands: BandLevels, gains: tuple[float, ...] | None) -> Floats:
    if len(slices) > 1 and slices.size > BATCH_SAMPLES:
        return np.concatenate([_levels(half, bands, gains) for half in np.array_split(slices, 2)])
    signal = centred(slices)
    if gains:
        signal *= np.array(gains, np.float32)[:, None]
    return bands(signal)


def _scaled(rows: Floats, gains: tuple[float, ...]) -> Floats:
    return rows * np.array(gains, np.float32)


def windows_of(front_end: FrontEnd, stream: Stream) -> Windows | Rows:
    return Windows(front_end, stream) if isinstance(front_end, SignalFrontEnd) else Rows(front_end, stream)
