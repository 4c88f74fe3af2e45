"""The closed-form healthy model: a Gaussian for each operating mode and group of features."""

from dataclasses import dataclass
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_agent.dsp.frontend import FrontEnd
from edge_agent.learning.graph import Graph
from edge_agent.learning.modes import Matrix, find_modes, nearest_centres
from edge_agent.learning.stops import find_stopped_modes, running_levels_db
from edge_agent.monitor.reference import EnvelopeBaseline, Mode, Reference
from edge_agent.signal import Floats

FOLDS = 5
NORMAL_99TH_PERCENTILE = 2.33
MAX_EXTRAPOLATION = 1.5


class Outputs(NamedTuple):
    """The baseline's values in an ONNX graph; `Verdict` says what they mean."""

    score: str
    mode: str
    residual: str
    deviation: str


@dataclass(frozen=True)
class Baseline:
    """Features are first taken to `(x - offset) / unit`: dB for signals, standard deviations for tables."""

    front_end: FrontEnd
    offset: Matrix
    unit: Matrix
    centres: Matrix  # (modes, features)
    whiteners: Matrix  # (modes, channels, width, width), scaled so that the limit of each group is 1
    modes: list[Mode]
    running_levels_db: list[float]

    def modes_of(self, features: Floats) -> NDArray[np.intp]:
        return nearest_centres((features - self.offset) / self.unit, self.centres)

    def add_to(self, graph: Graph) -> Outputs:
        _, blocks, width, _ = self.whiteners.shape
        # Each operator costs microseconds, so a signal's offset is folded into the constants.
        features, offset = graph.features, self.offset
        if (self.unit != 1).any():
            features, offset = graph.op("Div", graph.op("Sub", features, offset), self.unit), 0 * offset
        bias = -(self.centres * (self.centres + 2 * offset)).sum(axis=1)
        mode = graph.op("ArgMax", graph.op("Gemm", features, 2 * self.centres.T, bias), axis=1, keepdims=0)
        residual = graph.op("Sub", features, graph.op("Gather", self.centres + offset, mode))
        rows = graph.op("Reshape", residual, [-1, blocks, 1, width])
        whitened = graph.op("MatMul", rows, graph.op("Gather", self.whiteners, mode))
        deviation = graph.op("Reshape", whitened, [-1, blocks * width])
        squares = graph.op("MatMul", graph.op("Mul", deviation, deviation), _membership(self.front_end))
        # The worst group decides, so that idle groups cannot dilute the telling one.
        score = graph.op("Sqrt", graph.op("ReduceMax", squares, [1], keepdims=0))
        return Outputs(score, mode, residual, deviation)

    def metadata(self, envelope: EnvelopeBaseline | None) -> dict[str, str]:
        reference = Reference(self.modes, self.running_levels_db, envelope)
        return {"reference": msgspec.json.encode(reference).decode()}


def fit_baseline(front_end: FrontEnd, healthy: Floats, stopped: Floats | None = None) -> Baseline:
    """`healthy` holds windows in time order. `stopped` holds windows known to be of a machine at rest."""
    offset = healthy.mean(axis=0, dtype=np.float64)
    unit = front_end.units(healthy)
    window_modes = find_modes((healthy - offset) / unit)
    members = [healthy[window_modes == mode] for mode in range(window_modes.max() + 1)]
    at_rest = find_stopped_modes(front_end, members)
    if stopped is not None and len(stopped) >= 2 * FOLDS:
        members, at_rest = [*members, stopped], [*at_rest, True]
    scaled = [(windows - offset) / unit for windows in members]
    return Baseline(
        front_end=front_end,
        offset=offset,
        unit=unit,
        centres=np.array([windows.mean(axis=0) for windows in scaled]),
        whiteners=np.array([_calibrated_whitener(front_end, windows) for windows in scaled]),
        modes=[_describe(windows, unit, is_stop) for windows, is_stop in zip(members, at_rest, strict=True)],
        running_levels_db=running_levels_db(
            front_end, [windows for windows, is_stop in zip(members, at_rest, strict=True) if not is_stop]
        ),
    )


def healthy_limit(held_out_scores: NDArray[np.floating]) -> float:
    """The 99th percentile of a log-normal fit, which little data can estimate and a knock barely moves."""
    logs = np.log(np.maximum(held_out_scores, 1e-6))
    return float(np.exp(np.median(logs) + NORMAL_99TH_PERCENTILE * logs.std()))


def _calibrated_whitener(front_end: FrontEnd, windows: Matrix) -> Matrix:
    groups, floor = [group.features for group in front_end.groups()], front_end.noise_floor
    distances = np.array([_held_out_distances(windows[:, group], floor) for group in groups])
    limits = np.array([_distance_limit(row) for row in distances])
    # With many groups, one or another is more often past its own limit.
    limits *= np.clip(np.quantile((distances / limits[:, None]).max(axis=0), 0.95), 1.0, None)
    blocks = len({group.channel for group in front_end.groups()})
    width = windows.shape[1] // blocks
    whitener = np.zeros((blocks, width, width))
    for group, limit in zip(groups, limits, strict=True):
        block, start = divmod(group.start, width)
        within = slice(start, start + group.stop - group.start)
        # The symmetric root keeps each whitened feature beside the band that it came from.
        values, vectors = np.linalg.eigh(_covariance(windows[:, group], floor))
        whitener[block, within, within] = (vectors / np.sqrt(values)) @ vectors.T / limit
    return whitener


def _distance_limit(distances: Matrix) -> float:
    # With few columns some rows lie at the very centre, and their logarithms would widen the fit to 9 sigma.
    limit = min(healthy_limit(distances), MAX_EXTRAPOLATION * float(np.quantile(distances, 0.99)))
    # A group that never varies still needs a limit: one noise floor.
    return max(limit, 1.0)


def _held_out_distances(windows: Matrix, floor: float) -> Matrix:
    """Mahalanobis distances of blocks of time from the rest, as neighbours in time are too alike."""
    distances = []
    for fold in np.array_split(np.arange(len(windows)), FOLDS):
        rest = np.delete(windows, fold, axis=0)
        residuals = (windows[fold] - rest.mean(axis=0)).T
        distances.append(
            np.sqrt((residuals * np.linalg.solve(_covariance(rest, floor), residuals)).sum(axis=0))
        )
    return np.concatenate(distances)


def _covariance(windows: Matrix, floor: float) -> Matrix:
    """Correlations are shrunk by the oracle-approximating rule of Chen et al. (2010): more with less data."""
    count, width = windows.shape
    spreads = np.sqrt(windows.var(axis=0) + floor**2)
    standardised = (windows - windows.mean(axis=0)) / spreads
    correlation = standardised.T @ standardised / count
    np.fill_diagonal(correlation, 1)
    energy = np.sum(correlation**2)
    shrinkage = min(1.0, (energy + width**2) / ((count + 1) * (energy - width) + 1e-9))
    shrunk = (1 - shrinkage) * correlation + shrinkage * np.eye(width)
    covariance: Matrix = shrunk * np.outer(spreads, spreads) + floor**2 * np.eye(width)
    return covariance


def _membership(front_end: FrontEnd) -> Matrix:
    matrix = np.zeros((front_end.feature_count, len(front_end.groups())))
    for index, group in enumerate(front_end.groups()):
        matrix[group.features, index] = 1
    return matrix


def _describe(windows: Floats, unit: Matrix, stopped: bool) -> Mode:
    centre = windows.mean(axis=0, dtype=np.float64)
    headroom = (np.quantile(windows, 0.95, axis=0) - centre) / unit
    return Mode(len(windows), stopped, centre.tolist(), headroom.round(2).tolist())
