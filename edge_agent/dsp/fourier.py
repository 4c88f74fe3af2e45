"""Tapers and transforms. They are numpy's, as importing scipy's costs 18 MB and a fifth of a second."""

import functools

import numpy as np
from numpy.typing import NDArray

from edge_agent.dsp.cutting import centred
from edge_agent.signal import Floats

# numpy transforms this many rows in little more than the time of one, and any that are left one by one.
LANES = 4


def spectrum(frames: Floats) -> NDArray[np.complex64]:
    """Along the last axis. With the default scaling, numpy would work in double precision."""
    bins = np.empty((*frames.shape[:-1], frames.shape[-1] // 2 + 1), np.complex64)
    np.fft.rfft(frames, norm="forward", out=bins)
    return bins


def first_bins(rows: Floats, bins: int) -> NDArray[np.complex64]:
    """The start of the `spectrum` of a few long rows, at about half its cost."""
    count, samples = rows.shape
    if bins > quick_bins(samples):
        return spectrum(_in_lanes(rows, samples))[:count, :bins]
    # One step of a radix-4 FFT: every fourth sample makes a row, so that even one channel fills the lanes.
    parts = spectrum(rows.reshape(count, -1, LANES).transpose(0, 2, 1))[:, :, :bins]
    parts *= _delays(samples)[:, :bins]
    return np.asarray(np.add.reduce(parts, axis=1))


def quick_bins(samples: int) -> int:
    """The most that `first_bins` gives at half the cost."""
    return 0 if samples % LANES else samples // LANES // 2 + 1


def magnitudes_in_time(bands: NDArray[np.complex64], samples: int) -> Floats:
    """The envelope of each row of bins, at this many points."""
    padded = _in_lanes(bands, samples)
    return np.asarray(np.abs(np.fft.ifft(padded, out=padded)[: len(bands)]))


def _in_lanes[T: np.generic](rows: NDArray[T], length: int) -> NDArray[T]:
    """A copy, with zeros up to this length, and with rows of zeros where that is quicker."""
    spare = -len(rows) % LANES
    padded = np.zeros((len(rows) + (spare if spare < LANES - 1 else 0), length), rows.dtype)
    padded[: len(rows), : rows.shape[1]] = rows
    return padded


@functools.lru_cache(maxsize=16)
def _delays(samples: int) -> NDArray[np.complex64]:
    turns = np.outer(np.arange(LANES), np.arange(quick_bins(samples))) / samples
    return np.asarray(np.exp(-2j * np.pi * turns) / LANES, np.complex64)


def power(bins: NDArray[np.complex64]) -> Floats:
    magnitudes: Floats = np.abs(bins)
    magnitudes *= magnitudes
    return magnitudes


def span_powers(span: Floats, bins: int, known: Floats | None = None) -> Floats:
    """(samples, channels) to the first (channels, bins) of their power spectrum, with a Hann taper.

    An earlier result for this span may be `known`, and serves if it reaches far enough.
    """
    if known is not None and bins <= known.shape[1]:
        return known[:, :bins]
    return np.asarray(powers_of_spans(span[None], bins)[0])


def powers_of_spans(spans: Floats, bins: int) -> Floats:
    """The `span_powers` of each in (spans, samples, channels)."""
    rows = centred(spans).reshape(-1, spans.shape[1])
    rows *= hann(spans.shape[1])
    return power(first_bins(rows, bins)).reshape(len(spans), spans.shape[2], -1)


def hann(samples: int) -> Floats:
    return tukey(samples, 1.0)


@functools.lru_cache(maxsize=32)
def tukey(samples: int, tapered_share: float) -> Floats:
    """A periodic taper, scaled so that the powers of a `spectrum` sum to the signal's mean square."""
    from_edge = np.arange(samples, dtype=np.float32)
    np.minimum(from_edge, samples - from_edge, out=from_edge)
    taper = np.sin(np.pi * np.minimum(from_edge / (samples * tapered_share), 0.5)) ** 2
    return np.asarray(taper * np.sqrt(2 / np.mean(taper**2)))


def quick_length(at_least: int) -> int:
    """A length with only small prime factors, at most a quarter above `at_least`."""
    step = 1 << max(at_least.bit_length() - 3, 0)
    return -(-at_least // step) * step
