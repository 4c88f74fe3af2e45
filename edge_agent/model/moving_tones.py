"""How far the band levels of a learned point may change, by its tones alone, at another speed."""

from collections.abc import Callable

import numpy as np

from edge_agent.dsp.frontend import SignalFrontEnd
from edge_agent.signal import Floats

TONE_BANDS = 5
# A tone that has moved a band or more may have met a resonance.
RESONANCE_DB = 10.0
# A strong tone leaks into the bands around it, by an amount that changes with its place between two bins.
LEAKED_SHARE, LEAKED_BANDS = 1e-4, 7
# In bands this wide for their frequency, the low orders leave no gap to show the floor. It may lie this far
# down, for a factor of e in speed.
CROWDED_STEP, CROWDED_FALL_DB = 0.15, 40.0


class MovingTones:
    """A band that stands above its neighbours may hold a tone, which moves with the speed, or a resonance."""

    def __init__(self, front_end: SignalFrontEnd, centres_db: Floats) -> None:
        groups = front_end.groups()
        bands_hz = np.concatenate([front_end.band_edges_hz(each.kind)[1:-1] for each in groups])
        # One rising axis for all groups, with room between them, so that one interpolation moves them all.
        starts = np.concatenate(
            [np.full(each.features.stop - each.features.start, 100.0 * at) for at, each in enumerate(groups)]
        )
        self._axis = starts + np.log(bands_hz)
        self._steps = np.concatenate([np.gradient(self._axis[each.features]) for each in groups])
        floors_db = np.concatenate([_opened(centres_db[:, each.features]) for each in groups], axis=1)
        self._crowding_db = CROWDED_FALL_DB * (self._steps > CROWDED_STEP)
        self._tones_db = centres_db - floors_db
        self._powers = 10 ** (centres_db.astype(np.float64) / 10)
        self._tones = self._powers - 10 ** (floors_db.astype(np.float64) / 10)
        skirts = LEAKED_SHARE * _nearby(self._tones, np.max, LEAKED_BANDS)
        self._skirts_db = 10 * np.log10(1 + skirts / self._powers)

    def room_db(self, point: int, log_ratio: float) -> tuple[np.ndarray, np.ndarray]:
        """What each band may gain from tones that move in, and lose by those that move out."""
        bands = abs(log_ratio) / self._steps
        moved = np.minimum(bands, 0.5)
        # A tone may lie anywhere within its band, so twice its share may arrive.
        arrived = (1 + 2 * moved) * np.interp(self._axis - log_ratio, self._axis, self._tones[point])
        arrived *= 10 ** (RESONANCE_DB / 10 * np.minimum(bands, 1))
        gained = 10 * np.log10(1 + np.maximum(arrived - self._tones[point], 0) / self._powers[point])
        lost = np.minimum(4 * moved, 1) * self._tones_db[point] + self._crowding_db * abs(log_ratio)
        skirts_db = self._skirts_db[point] * bool(log_ratio)
        return gained + skirts_db, lost + skirts_db


def _opened(levels_db: Floats) -> Floats:
    """Of (points, bands), without the peaks that are narrower than `TONE_BANDS`."""
    return _nearby(_nearby(levels_db, np.min, TONE_BANDS), np.max, TONE_BANDS)


def _nearby(values: np.ndarray, reduce: Callable[..., np.ndarray], bands: int) -> np.ndarray:
    padded = np.pad(values, ((0, 0), (bands // 2,) * 2), "edge")
    return reduce(np.lib.stride_tricks.sliding_window_view(padded, bands, axis=1), axis=2)
