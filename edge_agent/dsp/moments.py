"""RMS, peak, crest factor and kurtosis of a signal of any length."""

from typing import NamedTuple

import numpy as np

from edge_agent.signal import Floats


class Shape(NamedTuple):
    """About the mean. Gaussian noise has a kurtosis of 3; a flat line has none, and no crest factor."""

    rms: float
    peak: float
    crest_factor: float | None
    kurtosis: float | None


class Moments:
    """Adds up finite samples of shape (samples, channels)."""

    def __init__(self, channels: int) -> None:
        self.count = 0
        self._origin = np.zeros((channels, 1))
        self._sums = np.zeros((4, channels))
        self._low = np.full(channels, np.inf)
        self._high = np.full(channels, -np.inf)

    def add(self, samples: Floats) -> None:
        if not len(samples):
            return
        if not self.count:
            # Powers taken about a nearby origin keep their precision on top of gravity.
            self._origin = samples.mean(axis=0, dtype=np.float64)[:, None]
        values = np.ascontiguousarray(samples.T) - self._origin
        squares = values * values
        self._sums += [values.sum(1), squares.sum(1), np.vecdot(squares, values), np.vecdot(squares, squares)]
        self._low = np.minimum(self._low, values.min(axis=1))
        self._high = np.maximum(self._high, values.max(axis=1))
        self.count += len(samples)

    def shapes(self) -> list[Shape]:
        mean, second, third, fourth = self._sums / self.count
        variances = np.where(self._high > self._low, second - mean**2, 0.0).tolist()
        fourths = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4).tolist()
        peaks = np.maximum(self._high - mean, mean - self._low).tolist()
        return [
            Shape(variance**0.5, peak, peak / variance**0.5, central / variance**2)
            if variance > 0
            else Shape(0.0, 0.0, None, None)
            for variance, central, peak in zip(variances, fourths, peaks, strict=True)
        ]
