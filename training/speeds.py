"""Room for speeds that were never recorded.

When every healthy recording is at an operating point of its own, the next one probably is too. The points lie
along a line through the band levels. A window counts as healthy at a new speed when it lies near that line,
and well clear of each recorded point: close to one, a small change is still a fault.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.spatial.distance import pdist

from edge_agent.learning.baseline import healthy_limit
from edge_agent.learning.graph import Graph
from edge_agent.learning.modes import MAX_MODES
from edge_agent.monitor.consensus import GROWTH_LIMIT
from training.roundtrip.arrays import Floats

MIN_POINTS = 3
MIN_POINT_WINDOWS = 5
MIN_SPACING_DB = 1.0
# Of the way from a recorded point to its nearest neighbour.
CLEARANCE = 1 / 3
# Past the ends of the line. Louder is where wear lies, so it gets less room.
QUIETER_DB, LOUDER_DB = GROWTH_LIMIT, GROWTH_LIMIT / 2


@dataclass(frozen=True)
class _SpeedLine:
    """A step of 1 along it changes the bands by 1 dB, as a root mean square."""

    origin: Floats
    direction: Floats

    @classmethod
    def through(cls, points: Floats) -> Self:
        origin = points.mean(axis=0)
        axis = np.linalg.svd(points - origin, full_matrices=False)[2][0]
        return cls(origin, axis * np.copysign(np.sqrt(len(axis)), axis.sum()))

    def positions(self, windows: Floats) -> Floats:
        return (windows - self.origin) @ self.direction / len(self.direction)

    def distances_db(self, windows: Floats) -> Floats:
        """By the fourth power, so that a few bands that stand out are not averaged away."""
        misses = windows - self.origin - np.outer(self.positions(windows), self.direction)
        return np.asarray(np.mean(misses**4, axis=1) ** 0.25)


@dataclass(frozen=True)
class SpeedRange:
    line: _SpeedLine
    positions: Floats  # of the recorded points, ascending
    limit_db: float  # from the line, set on recordings held out whole

    @classmethod
    def fit(cls, recordings: list[Floats]) -> Self | None:
        """None unless each recording of the running machine holds one operating point of its own."""
        if not MIN_POINTS <= len(recordings) <= MAX_MODES or min(map(len, recordings)) < MIN_POINT_WINDOWS:
            return None
        points = np.array([windows.mean(axis=0, dtype=np.float64) for windows in recordings])
        scatter = max(np.sqrt(windows.var(axis=0).sum()) for windows in recordings)
        line = _SpeedLine.through(points)
        positions = np.sort(line.positions(points))
        if pdist(points).min() < scatter or np.diff(positions).min() < MIN_SPACING_DB:
            return None
        held_out_db = [
            _SpeedLine.through(np.delete(points, index, axis=0)).distances_db(windows)
            for index, windows in enumerate(recordings)
        ]
        return cls(line, positions, min(healthy_limit(np.concatenate(held_out_db)), GROWTH_LIMIT))

    def add_to(self, graph: Graph) -> str:
        """Writes a score, [row], that is at most 1 for a healthy window at a new speed."""
        op, direction, width = graph.op, self.line.direction, len(self.line.direction)
        gaps = np.diff(self.positions)
        clearances = CLEARANCE * np.minimum(np.append(gaps, np.inf), np.append(np.inf, gaps))
        low, high = self.positions[0] - QUIETER_DB, self.positions[-1] + LOUDER_DB

        centred = op("Sub", graph.features, self.line.origin)
        position = op("MatMul", centred, direction[:, None] / width)
        misses = op("Sub", centred, op("Mul", position, direction))
        powers = op("ReduceSumSquare", op("Mul", misses, misses), [1])
        astray = op("Pow", op("Div", powers, width * self.limit_db**4), 0.25)
        beyond = op("Abs", op("Gemm", position, [[2 / (high - low)]], [(low + high) / (low - high)]))
        crowding = op("Div", clearances, op("Abs", op("Sub", position, self.positions)))
        return op("ReduceMax", op("Concat", astray, beyond, crowding, axis=1), [1], keepdims=0)
