"""One fold's training rows, and the four ways to balance them that the report compares."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from imblearn.over_sampling import SMOTE
from sklearn.utils.class_weight import compute_sample_weight

from training.classifiers.classifier import Scaler
from training.roundtrip import Order, Settings, Virtual, oversample
from training.roundtrip.arrays import Floats, Ints

Balancing = Literal["roundtrip", "none", "class_weights", "smote"]

# These bound the time to train and the size of the model. Calibration corrects for the changed odds.
_MAX_REAL_ROWS = 2500
_MAX_REAL_VALUES = 400_000  # rows × features, though never fewer rows than the next
_ENOUGH_REAL_ROWS = 1000
_MAX_VIRTUAL_ROWS = 500  # all classes together


@dataclass(frozen=True)
class TrainingSet:
    X: Floats  # real rows, unscaled
    y: Ints
    scaler: Scaler
    virtual: Mapping[int, Virtual]
    seed: int

    def balanced(self, balancing: Balancing) -> tuple[Floats, Ints, Floats]:
        """Scaled rows, their labels and their weights. SMOTE adds as many rows as Roundtrip does."""
        X, y = self.scaler.apply(self.X), self.y
        if balancing == "class_weights":
            return X, y, compute_sample_weight("balanced", y)
        if balancing != "none":
            for label, virtual in self.virtual.items():
                count = len(virtual.samples)
                rows = self._smote(label, count) if balancing == "smote" else virtual.samples
                X, y = np.vstack([X, self.scaler.apply(rows)]), np.append(y, np.full(count, label))
        return X, y, np.ones(len(y))

    def _smote(self, label: int, count: int) -> Floats:
        real = np.count_nonzero(self.y == label)
        smote = SMOTE(
            sampling_strategy={label: real + count}, k_neighbors=min(5, real - 1), random_state=self.seed
        )
        scaled = smote.fit_resample(self.scaler.apply(self.X), self.y)[0][-count:]
        return np.asarray(scaled * self.scaler.scale + self.scaler.mean)


def prepare(X: Floats, y: Ints, parts: Sequence[Ints], seed: int, settings: Settings) -> list[TrainingSet]:
    """A training set for each array of row numbers, made from those rows alone."""
    rng = np.random.default_rng(seed)
    most_rows = np.clip(_MAX_REAL_VALUES // X.shape[1], _ENOUGH_REAL_ROWS, _MAX_REAL_ROWS)
    parts = [rows[_thin(y[rows], most_rows, rng)] for rows in parts]
    orders = [Order(X[rows], y[rows], _shortfalls(y[rows]), int(rng.integers(2**31))) for rows in parts]
    return [
        TrainingSet(order.X, order.y, Scaler.of(order.X), virtual, order.seed)
        for order, virtual in zip(orders, oversample(orders, settings), strict=True)
    ]


def _thin(y: Ints, most_rows: int, rng: np.random.Generator) -> Ints:
    """The positions of a random few rows, taken from the classes in turn so that rare ones stay whole."""
    turns = np.empty(len(y), int)
    for label, count in enumerate(np.bincount(y)):
        turns[y == label] = rng.permutation(count)
    return np.sort(np.argsort(turns, kind="stable")[:most_rows])


def _shortfalls(y: Ints) -> dict[int, int]:
    counts = np.bincount(y)
    share = max(1, _MAX_VIRTUAL_ROWS // (len(counts) - 1))
    return dict(enumerate(np.minimum(counts.max() - counts, share).tolist()))
