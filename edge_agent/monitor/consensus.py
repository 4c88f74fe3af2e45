"""What a run of suspect windows agrees on. Medians, so that a minority of odd windows has no say."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from edge_agent.dsp.frontend import FrontEnd, TableFrontEnd
from edge_agent.monitor.reference import NORMAL, UNKNOWN, Reference, Verdict
from edge_agent.signal import Floats

AGREEMENT = 0.7
BROAD_BANDS = 3
# Healthy windows scatter by less than 1 about their median.
STEADY_SCATTER = 1.2
# A voice scatters by a third of its shift or more, however loud it is.
STEADY_SCATTER_SHARE = 0.25
MIN_TREND_WINDOWS = 10
MIN_TREND_CORRELATION = 0.7
LOUDER_DB = 2.0

T = TypeVar("T")


class Change(NamedTuple):
    """`residual`, `excess` and `growth` are in dB, or in a table's standard deviations."""

    score: float
    mode: int
    fault: str | None
    residual: Floats
    excess: Floats  # the part of the residual that lies beyond healthy variation
    step: float  # from where the machine lately was; 1 is the limit of healthy
    growth: float  # the largest broad rise over the baseline's 95th percentile
    louder_than_any_mode: bool
    steady: bool


class Consensus:
    def __init__(self, front_end: FrontEnd, reference: Reference) -> None:
        self._is_table = isinstance(front_end, TableFrontEnd)
        self._groups = [group.features for group in front_end.groups()]
        self._group_starts = [group.start for group in self._groups]
        self._headroom = np.array([mode.headroom for mode in reference.modes], np.float32)
        self._mode_levels = np.array([np.mean(mode.centre) for mode in reference.modes])

    def of(self, verdicts: Sequence[Verdict], drift: Floats, windows_since_stop: int) -> Change:
        """`drift` holds the deviation at which each mode has lately been."""
        modes = [verdict.mode for verdict in verdicts]
        mode, _ = _commonest(modes)
        label, share = _commonest([verdict.label for verdict in verdicts])
        residuals = np.array([verdict.residual for verdict in verdicts])
        novelties = np.array([verdict.deviation for verdict in verdicts]) - drift[modes]
        residual, shift = _median(residuals), _median(novelties)
        rises = (np.abs(residuals) if self._is_table else residuals) - self._headroom[modes]
        levels = residuals.mean(axis=1) + self._mode_levels[modes]
        louder = bool(levels[-1] > self._mode_levels.max() + LOUDER_DB)
        in_transit = not (self._is_table or louder) and _sliding(levels, windows_since_stop)
        step, scatter = float(self.size(shift)), float(_median(self.size(novelties - shift)))
        return Change(
            score=sorted(verdict.score for verdict in verdicts)[len(verdicts) // 2],
            mode=mode,
            fault=label if label not in (NORMAL, UNKNOWN) and share >= AGREEMENT else None,
            residual=residual,
            excess=np.maximum(np.abs(residual) - self._headroom[mode], 0),
            step=step,
            growth=self._broad_rise(_median(rises)),
            louder_than_any_mode=louder,
            steady=scatter < max(STEADY_SCATTER, STEADY_SCATTER_SHARE * step) and not in_transit,
        )

    def size(self, deviations: Floats) -> Floats:
        """The norm of the worst group."""
        sizes: Floats = np.sqrt(np.add.reduceat(deviations**2, self._group_starts, axis=-1).max(axis=-1))
        return sizes

    def _broad_rise(self, rises: Floats) -> float:
        """Neighbouring bands are averaged, as a resonance that wanders only moves power between them."""
        if self._is_table:
            return float(rises.max())
        kernel = np.full(BROAD_BANDS, 1 / BROAD_BANDS)
        return max(float(np.convolve(rises[group], kernel, "valid").max()) for group in self._groups)


def _sliding(levels: np.ndarray, windows_since_stop: int) -> bool:
    """A level that slides evenly is a change of speed or load. A few snapshots cannot show that."""
    if len(levels) < MIN_TREND_WINDOWS:
        return False
    levels = levels[-windows_since_stop:]
    if len(levels) < MIN_TREND_WINDOWS // 2:
        return True
    return bool(np.ptp(levels) and abs(np.corrcoef(levels, range(len(levels)))[0, 1]) > MIN_TREND_CORRELATION)


def _commonest(values: list[T]) -> tuple[T, float]:
    value, count = Counter(values).most_common(1)[0]
    return value, count / len(values)


def _median(rows: Floats) -> Floats:
    """Along the first axis; the lower one for an even count. Several times quicker than `np.median`."""
    middle: Floats = np.sort(rows, axis=0)[(len(rows) - 1) // 2]
    return middle
