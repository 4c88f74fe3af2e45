"""Slices of signal to band levels. This is the hot path: float32, batched, and few calls."""

import functools

import numpy as np
from numpy.typing import NDArray

from edge_agent.dsp.cutting import framed
from edge_agent.dsp.fourier import hann, power, spectrum, tukey
from edge_agent.dsp.frontend import SignalFrontEnd
from edge_agent.signal import Floats

# The FFT works on eight frames at a time, and eight long frames tile one second.
LONG_FRAMES = 8
MEAN_OF_FRAMES = np.full(LONG_FRAMES, 1 / LONG_FRAMES, np.float32)
FLOOR_POWER = np.float32(1e-20)


def triangles(edges_hz: NDArray[np.float64], bins_hz: NDArray[np.floating]) -> Floats:
    """Weights of shape (bins, bands). Neighbours sum to one, so band powers add up to the whole."""
    corners = np.lib.stride_tricks.sliding_window_view(edges_hz, 3)
    return np.stack([np.interp(bins_hz, band, (0, 1, 0)).astype(np.float32) for band in corners], axis=1)


class BandLevels:
    """Computes the features of `SignalFrontEnd` for each slice. It holds no state between calls."""

    def __init__(self, front_end: SignalFrontEnd) -> None:
        self._long_taper = hann(front_end.steady.frame_samples)
        # Flat in the middle, so that short frames need overlap only by a quarter to miss no impact.
        self._short_taper = tukey(front_end.peak.frame_samples, 0.5)
        # Only the weights that are not 0, band by band. Their whole matrix would flush the cache.
        weights = self._weights(front_end, "steady", len(self._long_taper)).T
        is_used = (weights > 0) | (np.arange(weights.shape[1]) == weights.argmax(axis=1)[:, None])
        bands, self._steady_bins = np.nonzero(is_used)
        self._steady_weights, self._steady_starts = weights[is_used], np.unique(bands, return_index=True)[1]
        self._peak_weights = self._weights(front_end, "peak", len(self._short_taper))

    @staticmethod
    def _weights(front_end: SignalFrontEnd, kind: str, frame_samples: int) -> Floats:
        """For the bins up to the top of the last band."""
        edges_hz, bins_hz = (
            front_end.band_edges_hz(kind),
            np.fft.rfftfreq(frame_samples, 1 / front_end.rate_hz),
        )
        return triangles(edges_hz, bins_hz[bins_hz < edges_hz[-1]])

    def __call__(self, slices: Floats) -> Floats:
        """(slices, channels, samples), contiguous and about their mean, to (slices, features) in dB."""
        long, short = self._long_taper, self._short_taper
        long_hop = (slices.shape[2] - len(long)) // (LONG_FRAMES - 1)
        # Each product covers one slice of one channel, so rounding does not depend on the batch.
        steady = MEAN_OF_FRAMES @ power(spectrum(framed(slices, len(long), long_hop, LONG_FRAMES) * long))
        steady = steady.take(self._steady_bins, axis=2)
        steady *= self._steady_weights
        peak = power(spectrum(framed(slices, len(short), len(short) * 3 // 4) * short))
        peak = peak[..., : len(self._peak_weights)] @ self._peak_weights
        levels = np.concatenate(
            (np.add.reduceat(steady, self._steady_starts, axis=2), np.maximum.reduce(peak, axis=2)), axis=2
        )
        levels += FLOOR_POWER
        np.log10(levels, out=levels)
        levels *= 10
        return levels.reshape(len(slices), -1)


@functools.lru_cache(maxsize=64)
def band_levels(front_end: SignalFrontEnd) -> BandLevels:
    """One shared instance, so that many machines keep one set of weights in the cache."""
    return BandLevels(front_end)


def pool(front_end: SignalFrontEnd, levels: Floats) -> Floats:
    """Levels of shape (windows, slices, features) to one row per window."""
    by_channel = levels.reshape(*levels.shape[:2], len(front_end.channels), -1)
    steady, peak = by_channel[..., : front_end.steady.bands], by_channel[..., front_end.steady.bands :]
    return np.concatenate((steady.mean(axis=1), peak.max(axis=1)), axis=2).reshape(len(levels), -1)
