"""The spectrum that an analyst reads: each peak stands at the RMS of its tone."""

import numpy as np

from edge_agent.dsp.fine_spectrum import TOP_HZ, FineSpectrum, cells_hz, half_widths_hz
from edge_agent.dsp.peaks import low_spectrum
from edge_agent.signal import Floats

# A Hann taper shares a tone's power among this many bins.
HANN_BINS = 1.5
LEAST_POWER = 1e-30
# Noise alone seldom lifts a cell to this many times the floor.
TONE_OVER_FLOOR = 2.0


def true_spectrum_db(samples: Floats, rate_hz: float) -> Floats:
    """(channels, bins) of (samples, channels), in dB over an RMS of 1. Bins lie `rate_hz` / samples apart."""
    return true_levels_db(low_spectrum(samples, rate_hz, TOP_HZ))


def true_levels_db(powers: Floats) -> Floats:
    """Of (channels, bins), taken with a Hann taper."""
    return np.asarray(10 * np.log10(_corrected_peaks(HANN_BINS * powers + LEAST_POWER)), np.float32)


def _corrected_peaks(powers: Floats) -> Floats:
    """A tone between two Hann bins reads up to 1.4 dB low. Its higher neighbour tells by how much."""
    corrected, neighbours = powers.copy(), np.maximum(powers[:, :-2], powers[:, 2:])
    is_peak = (powers[:, 1:-1] > powers[:, :-2]) & (powers[:, 1:-1] >= powers[:, 2:])
    ratios = np.sqrt(neighbours[is_peak] / powers[:, 1:-1][is_peak])
    offsets = np.maximum((2 * ratios - 1) / (1 + ratios), 0)
    corrected[:, 1:-1][is_peak] *= ((1 - offsets**2) / np.sinc(offsets)) ** 2
    return corrected


def as_true_spectrum_db(fine: FineSpectrum, step_hz: float) -> Floats:
    """What the signal of `fine` would show on bins `step_hz` apart.

    A cell gathers more noise than a bin does, which would hide a risen floor. Its tones read the same.
    """
    centres_hz = cells_hz()[: fine.levels_db.shape[1]]
    cells, floors = 10 ** (fine.levels_db / 10), 10 ** (fine.floors_db(centres_hz) / 10)
    noise_share = HANN_BINS * step_hz / (2 * half_widths_hz(centres_hz, fine.resolution_hz))
    noise = np.where(cells > TONE_OVER_FLOOR * floors, floors, cells)
    levels_db = 10 * np.log10(cells - noise + noise * noise_share + LEAST_POWER)
    bins_hz = np.arange(0, fine.top_hz, step_hz)
    return np.array([np.interp(bins_hz, centres_hz, each) for each in levels_db], np.float32)


def highest_in_cells(levels_db: Floats, step_hz: float) -> Floats:
    """A true spectrum on the cells of `cells_hz`, which are the same at any rate and far fewer."""
    firsts = np.rint(cells_hz() / step_hz).astype(np.intp)
    return np.maximum.reduceat(levels_db, firsts[firsts < levels_db.shape[-1]], axis=-1)
