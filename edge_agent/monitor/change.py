"""Decides whether a machine's difference from its baseline is worth an alarm.

It is, when most of the last half minute (or five of seven snapshots) agrees on one of these:

- a *step*: a sudden move away from every known mode, louder or quieter;
- *growth*: a broad band at twice its healthy level, however slowly it got there;
- a *known fault* that the model names.

A change that will not hold still, as with a voice or a run-up, must last three minutes longer.

Other slow change is drift. It is followed, so that a step is measured from where the machine lately was.
Growth is always measured from the frozen baseline, so following drift never absorbs wear.
"""

from collections import Counter, deque
from enum import StrEnum
from typing import NamedTuple

import msgspec
import numpy as np

from edge_agent.dsp.frontend import FrontEnd, TableFrontEnd
from edge_agent.monitor.events import Severity
from edge_agent.monitor.latch import Delays, Latch
from edge_agent.monitor.reference import NORMAL, UNKNOWN, Reference, Verdict
from edge_agent.signal import Floats

MEMORY_S = 30.0
MEMORY_WINDOWS = 7
AGREEMENT = 0.7
# For a steady change, the memory is the on-delay.
DELAYS = Delays(raise_after_s=0.0, clear_after_s=60.0, most_s=4.0)
ERRATIC_DELAYS = Delays(raise_after_s=180.0, clear_after_s=60.0, most_s=60.0)
DEADBAND = 0.7
# Some faults show at one speed only, so calm in another mode is weak evidence of a repair.
OTHER_MODE_WEIGHT = 0.2

# A median has lost the noise of single windows, so its limit lies a little inside theirs.
STEP_LIMIT = 0.85
# Healthy windows scatter by less than 1 about their median.
STEADY_SCATTER = 1.25
MIN_TREND_WINDOWS = 10
MIN_TREND_CORRELATION = 0.7
# In dB, or a table's standard deviations. Very steady data would otherwise alarm on changes nobody can find.
MIN_STEP = 2.0
GROWTH_LIMIT = 6.0
CRITICAL_GROWTH = 10.0
BROAD_BANDS = 3
DRIFT_TIME_S = 300.0
DRIFT_WINDOWS = 30
MAX_FOLLOWED_SCORE = 100.0


class Cause(StrEnum):
    KNOWN_FAULT = "known_fault"
    GROWTH = "growth"
    STEP = "step"


class Change(NamedTuple):
    """The median of the suspect windows. `excess` is the part of `residual` beyond healthy variation."""

    score: float
    mode: int
    fault: str | None
    residual: Floats
    excess: Floats
    step: float
    growth: float
    steady: bool


class ChangeState(msgspec.Struct):
    """What outlives a restart. `drift` and `alarm_modes` belong to the model with this hash."""

    model: str = ""
    latch: Latch = msgspec.field(default_factory=Latch)
    drift: list[list[float]] = []
    alarm_modes: set[int] = set()


class _Window(NamedTuple):
    weight_s: float
    suspect: bool
    verdict: Verdict
    novelty: Floats


class ChangeJudge:
    def __init__(
        self, front_end: FrontEnd, reference: Reference, state: ChangeState, *, limit_factor: float
    ) -> None:
        self.state = state
        self.change: Change | None = None
        self.cause: Cause | None = None
        self._factor = limit_factor
        self._is_table = isinstance(front_end, TableFrontEnd)
        self._groups = [group.features for group in front_end.groups()]
        self._group_starts = [group.start for group in self._groups]
        self._headroom = np.array([mode.headroom for mode in reference.modes], np.float32)
        self._mode_levels = np.array([np.mean(mode.centre) for mode in reference.modes])
        self._drift = np.array(state.drift, np.float32) if state.drift else np.zeros_like(self._headroom)
        self._recent: deque[_Window] = deque()
        self._recent_s = self._suspect_s = 0.0
        self._windows_since_stop = 0

    def saved(self) -> ChangeState:
        return msgspec.structs.replace(self.state, drift=self._drift.tolist())

    def note_stop(self) -> None:
        self._windows_since_stop = 0

    def observe(self, verdict: Verdict, elapsed_s: float) -> None:
        self._windows_since_stop += 1
        novelty = verdict.deviation - self._drift[verdict.mode]
        weight_s = min(elapsed_s, MEMORY_S / MEMORY_WINDOWS)
        self._remember(_Window(weight_s, verdict.score > self._factor, verdict, novelty))
        latch = self.state.latch
        seen, calm = None, self._suspect_s <= (1 - AGREEMENT) * self._recent_s
        if self._suspect_s >= AGREEMENT * MEMORY_S:
            seen, calm = self._judge()
        if seen and self.change:
            self.state.alarm_modes.add(self.change.mode)
            latch.observe(seen, elapsed_s, DELAYS if self.change.steady else ERRATIC_DELAYS)
        elif latch.severity:
            elsewhere = self.state.alarm_modes and verdict.mode not in self.state.alarm_modes
            calm_s = min(elapsed_s, DELAYS.most_s) * (OTHER_MODE_WEIGHT if elsewhere else 1)
            latch.observe(None, calm_s, DELAYS, calm=calm)
        else:
            self.state.alarm_modes.clear()
            latch.observe(None, elapsed_s, ERRATIC_DELAYS)
            self._follow(verdict, novelty, elapsed_s)

    def _remember(self, window: _Window) -> None:
        self._recent.append(window)
        self._recent_s += window.weight_s
        self._suspect_s += window.suspect * window.weight_s
        while self._recent_s - self._recent[0].weight_s >= MEMORY_S - 1e-6:
            oldest = self._recent.popleft()
            self._recent_s -= oldest.weight_s
            self._suspect_s -= oldest.suspect * oldest.weight_s

    def _follow(self, verdict: Verdict, novelty: Floats, elapsed_s: float) -> None:
        rate = min(elapsed_s / DRIFT_TIME_S, 1 / DRIFT_WINDOWS)
        if verdict.score >= MAX_FOLLOWED_SCORE:
            return
        if verdict.score > 1:
            # A shout must pull no harder than an ordinary window does.
            rate /= max(float(self._size(novelty)), 1.0)
        self._drift[verdict.mode] += np.float32(rate) * novelty

    def _judge(self) -> tuple[Severity | None, bool]:
        """The severity that the recent windows show, and whether they lie clear of the deadband."""
        change = self._summarise([window for window in self._recent if window.suspect])
        ratios = {
            Cause.KNOWN_FAULT: float(change.fault is not None),
            Cause.GROWTH: change.growth / (GROWTH_LIMIT * self._factor),
            Cause.STEP: change.step / (STEP_LIMIT * self._factor),
        }
        cause = next((cause for cause, ratio in ratios.items() if ratio >= 1), None)
        if cause is None:
            return None, max(ratios.values()) < DEADBAND
        self.change, self.cause = change, cause
        critical = change.growth >= CRITICAL_GROWTH * self._factor
        return Severity.CRITICAL if critical else Severity.WARNING, False

    def _summarise(self, windows: list[_Window]) -> Change:
        verdicts = [window.verdict for window in windows]
        residuals = np.array([verdict.residual for verdict in verdicts])
        headroom = self._headroom[[verdict.mode for verdict in verdicts]]
        residual = _median(residuals)
        rises = _median((np.abs(residuals) if self._is_table else residuals) - headroom)
        novelties = np.array([window.novelty for window in windows])
        shift = _median(novelties)
        step = float(self._size(shift))
        scatter = float(_median(self._size(novelties - shift)))
        label, votes = Counter(verdict.label for verdict in verdicts).most_common(1)[0]
        return Change(
            score=float(_median(np.array([verdict.score for verdict in verdicts], np.float32))),
            mode=Counter(verdict.mode for verdict in verdicts).most_common(1)[0][0],
            fault=label if label not in (NORMAL, UNKNOWN) and votes >= AGREEMENT * len(verdicts) else None,
            residual=residual,
            excess=np.maximum(np.abs(residual) - headroom[-1], 0),
            step=step if np.abs(residual).max() >= MIN_STEP * self._factor else 0.0,
            growth=self._broad_rise(rises),
            steady=scatter < max(STEADY_SCATTER, step / 2) and not self._in_transit(verdicts, residuals),
        )

    def _in_transit(self, verdicts: list[Verdict], residuals: Floats) -> bool:
        """A level that slides evenly, within the range of the modes, is a change of speed or load."""
        if self._is_table or len(verdicts) < MIN_TREND_WINDOWS:
            return False
        levels = residuals.mean(axis=1) + self._mode_levels[[verdict.mode for verdict in verdicts]]
        if levels[-1] > self._mode_levels.max() + MIN_STEP:
            return False
        levels = levels[-self._windows_since_stop :]
        if len(levels) < MIN_TREND_WINDOWS // 2:
            return True
        return bool(
            np.ptp(levels) and abs(np.corrcoef(levels, range(len(levels)))[0, 1]) > MIN_TREND_CORRELATION
        )

    def _size(self, deviations: Floats) -> Floats:
        """The norm of the worst group."""
        sizes: Floats = np.sqrt(np.add.reduceat(deviations**2, self._group_starts, axis=-1).max(axis=-1))
        return sizes

    def _broad_rise(self, rises: Floats) -> float:
        """Neighbouring bands are averaged, as a resonance that wanders only moves power between them."""
        if self._is_table:
            return float(rises.max())
        kernel = np.full(BROAD_BANDS, 1 / BROAD_BANDS)
        return max(float(np.convolve(rises[group], kernel, "valid").max()) for group in self._groups)


def _median(rows: Floats) -> Floats:
    """Along the first axis; the lower one for an even count. Several times quicker than `np.median`."""
    middle: Floats = np.sort(rows, axis=0)[(len(rows) - 1) // 2]
    return middle
