"""The envelope spectrum: at what rates the high-frequency signal is struck."""

from typing import NamedTuple

import numpy as np

from edge_agent.dsp.cutting import centred
from edge_agent.dsp.fourier import hann, power, quick_length, spectrum
from edge_agent.signal import Floats

MIN_SPAN_S = 0.75
MIN_RATE_HZ = 2000
TOP_HZ = 3000


class Envelope(NamedTuple):
    """Modulation power of shape (channels, bins), relative to the squared mean of the envelope.

    `whitened` is the same after every frequency was given equal weight. Impacts ring across the whole
    band and survive that; beats between a few strong tones do not.
    """

    step_hz: float
    power: Floats
    whitened: Floats


def envelope_spectrum(span: Floats, rate_hz: float) -> Envelope | None:
    """For (samples, channels). None if the span is too short or too slow to show impacts."""
    if rate_hz < MIN_RATE_HZ or len(span) < MIN_SPAN_S * rate_hz:
        return None
    step_hz = rate_hz / len(span)
    # The lowest quarter holds shaft orders and gear mesh, which would drown the ringing of impacts.
    band = spectrum(centred(span[None])[0])[:, len(span) // 8 :]
    both = np.stack((band, band / (np.abs(band) + np.float32(1e-20))))
    envelopes = np.abs(np.fft.ifft(both, n=quick_length(band.shape[1] * 5 // 4)))
    modulation = envelopes / (envelopes.mean(axis=2, keepdims=True) + np.float32(1e-20)) - 1
    bins = min(int(TOP_HZ / step_hz), band.shape[1] // 2)
    plain, whitened = power(spectrum(modulation * hann(modulation.shape[2]))[:, :, :bins]) + np.float32(1e-20)
    return Envelope(step_hz, plain, whitened)


class EnvelopeMean:
    """The mean of envelope spectra. Averaging calms the floor, so that weak lines stand out."""

    def __init__(self, mean: Envelope | None = None, count: int = 0) -> None:
        self.mean = mean
        self._count = count

    def add(self, envelope: Envelope, *, memory: int | None = None) -> Envelope:
        """With a `memory`, spectra older than that many fade. One on other bins is moved onto the first's."""
        self._count = min(self._count + 1, memory or self._count + 1)
        if self.mean is None:
            self.mean = envelope
            return envelope
        step_hz, plain, whitened = self.mean
        new = [rebinned(part, envelope.step_hz, step_hz, plain.shape[1]) for part in envelope[1:]]
        share = np.float32(1 / self._count)
        self.mean = Envelope(
            step_hz, plain + share * (new[0] - plain), whitened + share * (new[1] - whitened)
        )
        return self.mean


def rebinned(spectra: Floats, from_step_hz: float, to_step_hz: float, bins: int) -> Floats:
    if from_step_hz == to_step_hz and spectra.shape[1] == bins:
        return spectra
    nearest = np.rint(np.arange(bins) * to_step_hz / from_step_hz).astype(np.intp)
    return spectra.take(nearest, axis=1, mode="clip")
