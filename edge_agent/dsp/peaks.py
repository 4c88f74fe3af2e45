"""The sharp peaks of a spectrum, and the ratio by which two sets of them have moved together."""

import math
from typing import NamedTuple

import numpy as np

from edge_agent.dsp.fourier import span_powers
from edge_agent.dsp.frontend import TOP_SHARE_OF_RATE
from edge_agent.dsp.tones import is_mains
from edge_agent.signal import Floats

# A frequency in hertz and a weight for each peak, in rows. Unused rows have no weight.
Peaks = Floats

MOST_PEAKS = 40
NO_PEAKS: Peaks = np.zeros((MOST_PEAKS, 2), np.float32)
# Above this lie an inverter's switching tones, which stay where they are at any speed.
TOP_HZ = 2000
# Most places go to the peaks below this, where the low orders lie, however high those above it stand.
LOW_HZ, MOST_HIGH_PEAKS = 500, 10
MIN_SPAN_S = 0.45
FLOOR_BINS = 40
ALONG_STRETCH = np.arange(FLOOR_BINS, dtype=np.float32) / FLOOR_BINS
# Noise stands this far above its median in one bin of a thousand.
NOISE_DB = 10.0
# In a mean of several spectra it stands lower, by about this power of their number.
CALMING_POWER = -0.4
PLAIN_WEIGHT, LINE_WEIGHT, MOST_WEIGHT = 2.0, 6.0, 20.0
# How closely a peak's frequency is known, in bins.
ERROR_BINS = 0.15

# Low lines are few, and stay sharp while the speed wanders. High ones are many, and agree by chance.
FULL_WEIGHT_HZ, WEIGHT_POWER = 30.0, -0.35
RATIO_STEP = 0.004
MOST_RATIO_STEPS = 300
SAME_RATIO_STEPS = 6
# Shaft lines spread about this much within a second, and bearing lines slip as much.
RATIO_SPREAD = np.array([0.3, 0.8, 1, 0.8, 0.3])
# Unrelated sets of peaks agree to about a quarter at their best ratio, and a row of harmonics to a third.
MIN_AGREEMENT = 0.35
SURE_AGREEMENT = 0.6
MIN_LEAD = 1.35
MIN_MOVED_PEAKS = 3
# Of their weights' squares. What is left beside this many tones in place is noise, or the lines of a fault.
MOST_IN_PLACE = 0.8


class Move(NamedTuple):
    """`agreement` is 1 when all peaks are found again, at their old weights."""

    ratio: float
    agreement: float

    @property
    def is_sure(self) -> bool:
        return self.agreement >= SURE_AGREEMENT

    @property
    def in_place(self) -> bool:
        return abs(math.log(self.ratio)) <= RATIO_STEP * len(RATIO_SPREAD) / 2


def span_peaks(span: Floats, rate_hz: float, known: Floats | None = None) -> Peaks:
    """Of (samples, channels)."""
    if not rate_hz or len(span) < MIN_SPAN_S * rate_hz:
        return NO_PEAKS
    return find_peaks(low_spectrum(span, rate_hz, TOP_HZ, known), rate_hz / len(span))


def low_spectrum(span: Floats, rate_hz: float, top_hz: float, known: Floats | None = None) -> Floats:
    """Powers of shape (channels, bins)."""
    return span_powers(span, int(min(top_hz / rate_hz, TOP_SHARE_OF_RATE) * len(span)), known)


def find_peaks(powers: Floats, step_hz: float, averaged: int = 1) -> Peaks:
    """The highest in (channels, bins), taken with a Hann taper. A weight is in dB over what noise reaches."""
    noise_db = NOISE_DB * averaged**CALMING_POWER
    stretches = powers.shape[1] // FLOOR_BINS
    if not stretches:
        return NO_PEAKS
    powers = powers[:, : stretches * FLOOR_BINS] + np.float32(1e-30)
    floors = np.sort(powers.reshape(len(powers), stretches, -1))[:, :, FLOOR_BINS // 2]
    powers *= np.exp(_between_stretches(-np.log(floors)))
    heights = np.add.reduce(powers) / len(powers)
    inner = heights[3:-1]
    at = 3 + np.flatnonzero(
        (inner > 10 ** (noise_db / 10)) & (inner > heights[2:-2]) & (inner >= heights[4:])
    )
    at = at[np.argsort(-heights[at], kind="stable")]
    is_high = at * step_hz > LOW_HZ
    at = at[~is_high | (np.cumsum(is_high) <= MOST_HIGH_PEAKS)][:MOST_PEAKS]
    below, top, above = 10 * np.log10(heights[at + np.array([[-1], [0], [1]])])
    peaks = NO_PEAKS.copy()
    peaks[: len(at), 0] = step_hz * (at + (above - below) / (4 * top - 2 * (below + above) + 1e-9))
    peaks[: len(at), 1] = np.minimum(top - noise_db, MOST_WEIGHT)
    return peaks


def has_line(peaks: Peaks) -> bool:
    """Whether any stands higher than noise ever does, other than mains hum."""
    return not is_mains(peaks[peaks[:, 1] >= LINE_WEIGHT, 0], ERROR_BINS).all()


def lasting_peaks(of_spans: Floats) -> Peaks:
    """The mean of (spans, peaks, 2) at one speed, in which the chance peaks of noise fade."""
    found = of_spans[of_spans[:, :, 1] > 0]
    frequencies_hz, weights = found[np.argsort(found[:, 0])].T
    lines = (
        np.cumsum(np.diff(frequencies_hz, prepend=-np.inf) > RATIO_STEP * frequencies_hz + 2 * ERROR_BINS) - 1
    )
    totals = np.bincount(lines, weights)
    means = np.column_stack((np.bincount(lines, weights * frequencies_hz) / totals, totals))
    means[:, 1] = np.minimum(totals / len(of_spans), MOST_WEIGHT)
    return np.vstack((means[np.argsort(-totals, kind="stable")], NO_PEAKS), dtype=np.float32)[:MOST_PEAKS]


def _between_stretches(middles: Floats) -> Floats:
    """(channels, stretches) to (channels, bins), in straight lines from one stretch's middle to the next."""
    padded = np.concatenate((middles[:, :1], middles, middles[:, -1:]), axis=1)[:, :, None]
    lines = padded[:, :-1] + (padded[:, 1:] - padded[:, :-1]) * ALONG_STRETCH
    return np.asarray(lines.reshape(len(middles), -1)[:, FLOOR_BINS // 2 : -FLOOR_BINS // 2])


class Tones:
    """Peaks, made ready to be compared."""

    def __init__(self, peaks: Peaks) -> None:
        own = peaks[peaks[:, 1] > 0]
        self._is_plain = own[:, 1] >= PLAIN_WEIGHT
        self._may_be_hum = is_mains(own[:, 0], ERROR_BINS)
        self._steps = np.log(own[:, 0]) / RATIO_STEP
        weights = own[:, 1] * np.maximum(own[:, 0] / FULL_WEIGHT_HZ, 1) ** WEIGHT_POWER
        self._weights = weights / (np.linalg.norm(weights) or 1.0)

    def __len__(self) -> int:
        return len(self._steps)

    def move_from(self, earlier: Tones) -> Move | None:
        """The one ratio that takes the `earlier` tones to these, if there is one. It is near 1 in place.

        Tones of the hall or the drive stay where they are, so a move is also looked for among the others.
        """
        shifts, votes = self._steps[:, None] - earlier._steps, np.outer(self._weights, earlier._weights)
        in_place = np.abs(shifts) <= len(RATIO_SPREAD) / 2
        new, gone = ~in_place.any(axis=1), ~in_place.any(axis=0)
        new_share, gone_share = (each @ each for each in (self._weights[new], earlier._weights[gone]))
        if min(new_share, gone_share) > 1 - MOST_IN_PLACE:
            within = np.abs(shifts) < MOST_RATIO_STEPS
            others, plain = np.outer(new, gone) & within, np.outer(self._is_plain, earlier._is_plain)
            # A row of harmonics that has doubled leaves many of its lines in place too.
            whole = _best_move(shifts[within], votes[within], plain[within])
            if whole and whole.is_sure and not whole.in_place:
                return whole
            if move := _best_move(
                shifts[others], votes[others] / np.sqrt(new_share * gone_share), plain[others]
            ):
                return move
        # Mains hum is in place at any speed, and says nothing.
        in_place &= ~self._may_be_hum[:, None]
        shares = [np.sum(each._weights[~each._may_be_hum] ** 2) for each in (self, earlier)]
        return _mean_move(shifts[in_place], votes[in_place] / max(np.sqrt(np.prod(shares)), MIN_AGREEMENT))


def _best_move(shifts: np.ndarray, votes: np.ndarray, is_plain: np.ndarray) -> Move | None:
    """Any two tones are some ratio apart, so it takes several plain ones, and no rival ratio."""
    places = np.rint(shifts).astype(np.intp) + MOST_RATIO_STEPS
    agreements = np.convolve(np.bincount(places, votes, 2 * MOST_RATIO_STEPS + 1), RATIO_SPREAD, "same")
    best = int(agreements.argmax())
    agreeing, agreement = np.abs(places - best) <= len(RATIO_SPREAD) // 2, agreements[best]
    agreements[max(best - SAME_RATIO_STEPS, 0) : best + SAME_RATIO_STEPS + 1] = 0
    if is_plain[agreeing].sum() < MIN_MOVED_PEAKS or agreement < MIN_LEAD * agreements.max():
        return None
    return _mean_move(shifts[agreeing], votes[agreeing])


def _mean_move(shifts: np.ndarray, votes: np.ndarray) -> Move | None:
    if (agreement := float(votes.sum())) < MIN_AGREEMENT:
        return None
    return Move(float(np.exp(RATIO_STEP * (shifts @ votes) / agreement)), min(agreement, 1.0))
