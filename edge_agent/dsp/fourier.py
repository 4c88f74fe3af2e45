"""Tapers and transforms. They are numpy's, as importing scipy's costs 18 MB and a fifth of a second."""

import functools

import numpy as np
from numpy.typing import NDArray

from edge_agent.signal import Floats


def spectrum(frames: Floats) -> NDArray[np.complex64]:
    """Along the last axis. With the default scaling, numpy would work in double precision."""
    bins = np.empty((*frames.shape[:-1], frames.shape[-1] // 2 + 1), np.complex64)
    np.fft.rfft(frames, norm="forward", out=bins)
    return bins


def power(bins: NDArray[np.complex64]) -> Floats:
    magnitudes: Floats = np.abs(bins)
    magnitudes *= magnitudes
    return magnitudes


def hann(samples: int) -> Floats:
    return tukey(samples, 1.0)


@functools.lru_cache(maxsize=32)
def tukey(samples: int, tapered_share: float) -> Floats:
    """A periodic taper, scaled so that the powers of a `spectrum` sum to the signal's mean square."""
    from_edge = np.minimum(np.arange(samples), samples - np.arange(samples)) / samples
    taper = np.sin(np.pi * np.minimum(from_edge / tapered_share, 0.5)) ** 2
    return np.asarray(taper * np.sqrt(2 / np.mean(taper**2)), np.float32)


def quick_length(at_least: int) -> int:
    """A length with only small prime factors, at most a quarter above `at_least`."""
    step = 1 << max(at_least.bit_length() - 3, 0)
    return -(-at_least // step) * step
