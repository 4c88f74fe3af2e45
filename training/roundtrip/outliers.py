"""Which virtual samples to keep: the paper's outlier filter (eq. 19), and our check against other classes."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from training.roundtrip.arrays import Floats
from training.roundtrip.settings import Settings

_REACH_QUANTILE = 0.9
_NEIGHBOURS = 3
_MARGIN = 1.25
_TINY = 1e-12


class OutlierFilter:
    """Judges virtual samples against the real ones of their `own` class and of all `others`."""

    def __init__(self, own: Floats, others: Floats, settings: Settings) -> None:
        self._origin = own.mean(axis=0)
        self._scale = np.ones(own.shape[1])
        if settings.threshold == "auto":
            # A told threshold is in the columns' own units. A derived one is free to weigh all columns alike.
            spread = np.hypot(own.std(axis=0), others.std(axis=0))
            self._scale = np.where(spread > _TINY * np.abs(self._origin), spread, 1.0)
        distinct = np.unique(own, axis=0)
        self._own = self._index(distinct)
        self._others = self._index(others) if settings.avoid_other_classes else None
        self.threshold = self._reach(distinct) if settings.threshold == "auto" else settings.threshold

    def excess(self, virtual: Floats) -> Floats:
        """For each sample, at most 1 if it is fit to keep. The higher, the worse."""
        excess: Floats = np.zeros(len(virtual))
        to_own = self._distances(self._own, virtual)
        if self.threshold is not None:
            excess = to_own[:, 0] / self.threshold
        if self._others is not None:
            to_others = self._distances(self._others, virtual)
            excess = np.maximum(excess, _MARGIN * to_own.mean(axis=1) / (to_others.mean(axis=1) + _TINY))
        return excess

    def _reach(self, distinct: Floats) -> float:
        """The distance within which most real samples have a neighbour."""
        if len(distinct) < 2:
            return np.inf
        return float(np.quantile(self._distances(self._own, distinct)[:, 1], _REACH_QUANTILE)) + _TINY

    def _index(self, samples: Floats) -> NearestNeighbors:
        index = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(samples)), algorithm="brute")
        return index.fit((samples - self._origin) / self._scale)

    def _distances(self, index: NearestNeighbors, samples: Floats) -> Floats:
        return np.asarray(index.kneighbors((samples - self._origin) / self._scale)[0])
