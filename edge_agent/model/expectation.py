"""The baseline as a function of speed and load: the levels that a healthy machine may have at any of them.

At a learned point that is one level for each feature. Away from it, it is a range, which widens with the
distance and wherever the neighbouring points disagree or a tone may have moved in or out.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.model.moving_tones import MovingTones
from edge_agent.monitor.growth import GrownPoint
from edge_agent.monitor.reference import Mode, Place, Reference
from edge_agent.signal import Floats

# Distances are shares: of the speed, or of the highest learned load.
ON_POINT, SAME_POINT, NEAR_POINT = 0.01, 0.02, 0.06
MOST_LOAD = 10.0
SAME_TONES = 0.0015
# Resonances make a machine's levels ripple by this much from one speed to the next.
RIPPLE_DB = 1.5
# With no sign that the speed or the load has changed, the levels must fit more closely.
GUESSED_RIPPLE_DB = 1.0
# The share of the way from one point to the next by which levels may lead or lag.
BEND = 0.1
# How far past the learned range a slope is trusted: as far as the range is wide, within these limits.
MIN_REACH, MAX_REACH = 0.04, 0.3
# For a factor of e. Imbalance grows with the square of the speed, and the noise of air with its cube.
STEEPEST_DB = 26.0
DOUBT_BEYOND_DB = 10.0
# A change this small from a mode is that mode's own. It must not be explained away as another load.
CLEARANCE = 0.25


class Expectation(NamedTuple):
    """`mode` is the learned one whose variation applies. `rest` is what the range leaves unexplained."""

    mode: int
    place: Place
    expected: Floats
    rest: Floats
    beyond: tuple[float, float] = (0.0, 0.0)  # how far the speed and the load lie outside the learned range
    is_exact: bool = False  # the mode's own centre, with no range about it


class BaselineMap:
    """It works in dB, or in a table's standard deviations."""

    def __init__(self, front_end: FrontEnd, reference: Reference, grown: Sequence[GrownPoint] = ()) -> None:
        learned = [(at, mode) for at, mode in enumerate(reference.modes) if not mode.stopped]
        points: list[Mode | GrownPoint] = [*(mode for _, mode in learned), *grown]
        self.units = np.array(reference.units or 1.0, np.float32)
        self._learned_count = len(learned)
        self._modes = np.array([at for at, _ in learned] + [each.mode for each in grown])
        self._centres = np.array([each.centre for each in points], np.float32) / self.units
        self._spreads = np.zeros_like(self._centres)
        self._spreads[len(learned) :] = np.reshape(
            [each.spread for each in grown], (-1, front_end.feature_count)
        )
        self._spreads /= self.units
        self._full_load = reference.full_load
        self._points = np.array([self._coordinates(each.speed, each.load) for each in points])
        unplaced = np.flatnonzero(np.isnan(self._points).all(axis=1))
        self._grown_unplaced: list[int] = unplaced[unplaced >= len(learned)].tolist()
        self._comparable = {
            told: self._comparable_by(told) for told in itertools.product((False, True), repeat=2)
        }
        self._slopes = self._fit_slopes()
        self._bands = front_end if isinstance(front_end, SignalFrontEnd) else None
        self._tones = self._bands and MovingTones(self._bands, self._centres)

    def at(self, features: Floats, speed: float | None, load: float | None) -> Expectation | None:
        """None if no point has a speed or a load to compare."""
        coordinates = self._coordinates(speed, load)
        has_offset, usable = self._comparable[tuple(np.isfinite(coordinates).tolist())]
        if usable is None:
            return None
        offsets = np.where(has_offset, coordinates - self._points, 0.0)
        return self._blend(features / self.units, offsets, usable)

    def moved_from(self, features: Floats, mode: int, ratio: float) -> Expectation:
        """For a mode whose own speed is not known."""
        offsets = np.tile([math.log(ratio), 0.0], (len(self._modes), 1))
        return self._blend(features / self.units, offsets, np.arange(len(offsets)) == self._point_of(mode))

    def around(self, features: Floats, point: GrownPoint, speed: float | None) -> Expectation:
        """About a point that is not on the map, at nearly its speed."""
        centre, spread = np.array([point.centre, point.spread], np.float32)
        gained = lost = np.zeros_like(centre)
        if (
            self._bands
            and speed
            and point.speed
            and abs(log_ratio := math.log(speed / point.speed)) > SAME_TONES
        ):
            gained, lost = MovingTones(self._bands, centre[None]).room_db(0, log_ratio)
        rest = features - np.clip(
            features, centre - spread - lost, centre + spread + gained, dtype=np.float32
        )
        return Expectation(point.mode, Place.BETWEEN, centre, rest / self.units)

    def guesses(
        self, features: Floats, mode: int, *, same_speed: bool, same_load: bool
    ) -> Iterator[Expectation]:
        """With no speed or load to go by: a grown point that has none either, or the way to another mode."""
        for point in self._grown_unplaced:
            yield self._on_point(features / self.units, point)
        if len(self._modes) > 1 and (
            between := self._between(features / self.units, self._point_of(mode), same_speed, same_load)
        ):
            yield between

    def modes_by_likeness(self, features: Floats) -> list[int]:
        misses = np.abs(features / self.units - self._centres[: self._learned_count]).sum(axis=1)
        return [int(self._modes[point]) for point in np.argsort(misses)]

    def _between(self, levels: Floats, start: int, same_speed: bool, same_load: bool) -> Expectation | None:
        steps = self._centres - self._centres[start]
        shares = steps @ (levels - self._centres[start]) / (np.vecdot(steps, steps) + 1e-9)
        apart = np.abs(self._points - self._points[start]) > SAME_POINT
        open_to = (shares > CLEARANCE) & (shares < 1 - CLEARANCE)
        open_to &= ~(apart[:, 0] & same_speed) & ~(apart[:, 1] & same_load)
        if not open_to.any():
            return None
        misses = np.abs(levels - self._centres[start] - shares[:, None] * steps).sum(axis=1)
        end = int(np.where(open_to, misses, np.inf).argmin())
        share, step = float(shares[end]), steps[end]
        offsets = np.nan_to_num(self._points[end] - self._points[start]) * np.array([[share], [share - 1]])
        expected = self._centres[start] + share * step
        above, below = self._room(
            [start, end], np.array([1 - share, share]), offsets[:, 0], expected, np.zeros((2, 1))
        )
        room = GUESSED_RIPPLE_DB + BEND * np.abs(step)
        return self._judge(levels, start, Place.BETWEEN, expected, above + room, below + room)

    def _blend(self, levels: Floats, offsets: NDArray[np.float64], usable: NDArray[np.bool_]) -> Expectation:
        distances = np.hypot(offsets[:, 0], offsets[:, 1]).tolist()

        def likeliest(among: NDArray[np.bool_]) -> int:
            """Several modes may share a point, as when a load changes that nothing reports."""
            points = among.nonzero()[0].tolist()
            furthest = min(distances[point] for point in points) + SAME_POINT / 2
            near = [point for point in points if distances[point] <= furthest]
            if len(near) == 1:
                return int(near[0])
            expected = self._centres[near] + offsets[near] @ self._slopes
            return int(near[np.abs(levels - expected).sum(axis=1).argmin()])

        nearest = likeliest(usable)
        if (distance := distances[nearest]) <= ON_POINT:
            return self._on_point(levels, nearest, offsets[nearest, 0])
        moves = (offsets @ self._slopes).astype(np.float32)
        across = (
            usable[:, None]
            & (offsets * offsets[nearest] < 0)
            & (np.abs(offsets - offsets[nearest]) > SAME_POINT)
        )
        points = list(dict.fromkeys([nearest, *(likeliest(axis) for axis in across.T if axis.any())]))
        weights = np.array([1 / distances[point] for point in points])
        weights /= weights.sum()
        expected = weights.astype(np.float32) @ (self._centres + moves)[points]
        above, below = self._room(
            points, weights, offsets[points, 0], expected, moves[points] - (expected - self._centres[points])
        )
        ripple = RIPPLE_DB * min((distance - ON_POINT) / (NEAR_POINT - ON_POINT), 1)
        room = ripple + BEND * np.abs(moves[nearest])
        place, beyond, (more_above, more_below) = self._extrapolation(offsets[usable])
        judged = self._judge(
            levels, nearest, place, expected, above + room + more_above, below + room + more_below
        )
        return judged._replace(beyond=beyond)

    def _extrapolation(
        self, offsets: NDArray[np.float64]
    ) -> tuple[Place, tuple[float, float], tuple[Floats, Floats]]:
        """How far outside the learned range a point lies, and the room that this earns above and below."""
        lows, highs = offsets.min(axis=0), offsets.max(axis=0)
        beyond = np.minimum(np.maximum(lows, 0), highs)
        axes = list(zip(beyond.tolist(), (highs - lows).tolist(), strict=True))
        # A slope may flatten out or steepen. Where none was learned, only physics bounds it.
        doubt = np.abs(beyond @ self._slopes) / 2 + DOUBT_BEYOND_DB * sum(abs(out) for out, _ in axes)
        unknown = [STEEPEST_DB * out for out, width in axes if width < NEAR_POINT]
        rooms = doubt + sum(max(db, 0) for db in unknown), doubt - sum(min(db, 0) for db in unknown)
        place = Place.BEYOND if any(abs(out) > MIN_REACH for out, _ in axes) else Place.BETWEEN
        is_far = any(abs(out) > min(max(width, MIN_REACH), MAX_REACH) for out, width in axes)
        return Place.FAR_BEYOND if is_far else place, (axes[0][0], axes[1][0]), rooms

    def _room(
        self,
        points: list[int],
        weights: np.ndarray,
        log_ratios: np.ndarray,
        expected: Floats,
        disagreements: np.ndarray,
    ) -> tuple[Floats, Floats]:
        """Above and below the expected levels, for what these points suggest. Far ones have less say."""
        above = below = np.zeros_like(expected)
        for point, weight, log_ratio, disagreement in zip(
            points, weights, log_ratios, disagreements, strict=True
        ):
            gained, lost = self._tones.room_db(point, log_ratio) if self._tones else (0.0, 0.0)
            say, spread = min(2 * weight, 1), self._spreads[point]
            above = np.maximum(above, say * (disagreement + gained + spread))
            below = np.maximum(below, say * (lost - disagreement + spread))
        return above, below

    def _on_point(self, levels: Floats, point: int, log_ratio: float = 0.0) -> Expectation:
        """Even the least change of speed moves a strong tone's power between two bands."""
        is_learned, has_moved = point < self._learned_count, abs(log_ratio) > SAME_TONES
        centre = self._centres[point]
        if is_learned and not has_moved:
            mode = int(self._modes[point])
            return Expectation(mode, Place.LEARNED, centre * self.units, levels - centre, is_exact=True)
        gained, lost = self._tones.room_db(point, log_ratio) if self._tones and has_moved else (0.0, 0.0)
        place, spread = Place.LEARNED if is_learned else Place.GROWN, self._spreads[point]
        return self._judge(levels, point, place, centre, spread + gained, spread + lost)

    def _judge(
        self, levels: Floats, point: int, place: Place, expected: Floats, above: Floats, below: Floats
    ) -> Expectation:
        rest = levels - np.minimum(np.maximum(levels, expected - below), expected + above)
        return Expectation(int(self._modes[point]), place, expected * self.units, rest.astype(np.float32))

    def _comparable_by(self, told: tuple[bool, ...]) -> tuple[NDArray[np.bool_], NDArray[np.bool_] | None]:
        """Which coordinates of each point can be compared, and which points have all that any has."""
        has_offset = ~np.isnan(self._points) & told
        known = has_offset.any(axis=0)
        usable = np.asarray(has_offset[:, known].all(axis=1))
        return has_offset, usable if known.any() and usable.any() else None

    def _point_of(self, mode: int) -> int:
        return int(np.argmax(self._modes == mode))

    def _coordinates(self, speed: float | None, load: float | None) -> NDArray[np.float64]:
        share = np.nan if load is None else min(max(load / self._full_load, -MOST_LOAD), MOST_LOAD)
        return np.array([math.log(speed) if speed else np.nan, share])

    def _fit_slopes(self) -> NDArray[np.float64]:
        """(2, features). Points that hardly differ give none. A load that follows the speed shares one."""
        placed = ~np.isnan(self._points).all(axis=1)
        if not placed.any():
            return np.zeros((2, self._centres.shape[1]))
        points, centres = self._points[placed], self._centres[placed]
        means = np.nansum(points, axis=0) / np.isfinite(points).sum(axis=0).clip(min=1)
        offsets = np.nan_to_num(points - means)
        ridge = len(offsets) * SAME_POINT**2 * np.eye(2)
        return np.linalg.solve(offsets.T @ offsets + ridge, offsets.T @ (centres - centres.mean(axis=0)))
