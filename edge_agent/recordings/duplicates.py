"""Finds recordings that hold the same samples, whatever their container."""

import hashlib
import math
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

from edge_agent.errors import StethosError
from edge_agent.recordings.contents import Hints
from edge_agent.recordings.formats import open_contents

FEATURES_SUFFIX = ".features.npz"
ROUNDING = 1e-3  # by which the energy of a copy saved as text may differ


def duplicate_groups(paths: list[str]) -> list[int]:
    """A number for each path, equal for recordings with the same samples."""
    seen: dict[bytes, list[tuple[float, int]]] = defaultdict(list)
    groups: list[int] = []
    count = 0
    for path in paths:
        try:
            shape, energy = _fingerprint(path)
        except StethosError:  # whoever reads it says what is wrong
            shape, energy = os.fsencode(path), 0.0
        alike = (group for other, group in seen[shape] if math.isclose(other, energy, rel_tol=ROUNDING))
        groups.append(next(alike, count))
        if groups[-1] == count:
            seen[shape].append((energy, count))
            count += 1
    return groups


def _fingerprint(path: str) -> tuple[bytes, float]:
    """A hash of where the signal rises, which survives rounding to text, and the signal's energy."""
    if path.endswith(FEATURES_SUFFIX):
        with Path(path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest(), 0.0
    digest, energy, last = hashlib.sha256(), 0.0, None
    for values, *_ in open_contents(path, Hints()).pieces():
        joined = np.concatenate([values[:1] if last is None else last, values])
        digest.update((joined[1:] > joined[:-1]).tobytes())
        with np.errstate(all="ignore"):
            energy += float(np.nansum(np.square(values)))
        last = values[-1:]
    return digest.digest(), energy
