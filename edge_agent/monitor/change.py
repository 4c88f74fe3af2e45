"""Decides whether a machine's difference from its baseline is worth an alarm.

It is, when most of the last half minute (or five of seven snapshots) agrees on one of these:

- a *known fault* that the model names;
- *growth*: a broad band at twice its healthy level, however slowly it got there;
- a *step*: a sudden move away from every known mode, louder or quieter.

A change that will not hold still, as with a voice or a run-up, must last three minutes longer.

Other slow change is drift. It is followed, so that a step is measured from where the machine lately was.
Growth is always measured from the frozen baseline, so following drift never absorbs wear.
"""

from collections import deque
from enum import StrEnum
from typing import NamedTuple

import msgspec
import numpy as np

from edge_agent.dsp.frontend import FrontEnd
from edge_agent.monitor.consensus import AGREEMENT, Change, Consensus
from edge_agent.monitor.events import Severity
from edge_agent.monitor.latch import Delays, Latch
from edge_agent.monitor.reference import SCORE_LIMIT, Reference, Verdict

MEMORY_S = 30.0
MEMORY_WINDOWS = 7
# The medians of half a minute barely move in a second, and cost as much as the features.
JUDGE_EVERY_S = 4.0
# For a steady change, the memory is the on-delay.
DELAYS = Delays(raise_after_s=0.0, clear_after_s=60.0, most_s=4.0)
ERRATIC_DELAYS = Delays(raise_after_s=180.0, clear_after_s=60.0, most_s=60.0)
DEADBAND = 0.7
# Some faults show at one speed only, so calm in another mode is weak evidence of a repair.
OTHER_MODE_WEIGHT = 0.2

# A median has lost the noise of single windows, so its limit lies a little inside theirs.
STEP_LIMIT = 0.85
# In dB, or a table's standard deviations. Very steady data would otherwise alarm on changes nobody can find.
MIN_STEP = 2.0
GROWTH_LIMIT = 6.0
CRITICAL_GROWTH = 10.0

DRIFT_TIME_S = 300.0
DRIFT_WINDOWS = 30
MAX_FOLLOWED_SCORE = 100.0


class Cause(StrEnum):
    KNOWN_FAULT = "known_fault"
    GROWTH = "growth"
    STEP = "step"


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


class ChangeJudge:
    """`found` is the latest change that was past a limit, and which limit that was."""

    def __init__(
        self, front_end: FrontEnd, reference: Reference, state: ChangeState, *, limit_factor: float
    ) -> None:
        self.found: tuple[Change, Cause] | None = None
        self._state = state
        self._factor = limit_factor
        self._score_limit = SCORE_LIMIT * limit_factor
        self._consensus = Consensus(front_end, reference)
        self._hears_no_voices = all(channel.unit for channel in front_end.channels)
        no_drift = np.zeros((len(reference.modes), front_end.feature_count))
        self._drift = np.array(state.drift or no_drift, np.float32)
        self._recent: deque[_Window] = deque()
        self._recent_s = self._suspect_s = self._unjudged_s = 0.0
        self._windows_since_stop = 0

    def saved(self) -> ChangeState:
        return msgspec.structs.replace(self._state, drift=self._drift.tolist())

    def lately(self) -> Change | None:
        """How the last few windows differ from the baseline, whether or not that is worth an alarm."""
        return self._agreed(list(self._recent)) if self._recent else None

    def note_stop(self) -> None:
        self._windows_since_stop = 0

    def observe(self, verdict: Verdict, elapsed_s: float) -> None:
        was_suspect = self._suspect_s >= AGREEMENT * MEMORY_S
        self._remember(
            _Window(min(elapsed_s, MEMORY_S / MEMORY_WINDOWS), verdict.score > self._score_limit, verdict)
        )
        suspect = self._suspect_s >= AGREEMENT * MEMORY_S
        self._unjudged_s += elapsed_s
        if self._unjudged_s >= JUDGE_EVERY_S or suspect != was_suspect:
            self._judge(verdict, self._unjudged_s, suspect=suspect)
            self._unjudged_s = 0.0

    def _judge(self, verdict: Verdict, elapsed_s: float, *, suspect: bool) -> None:
        calm = self._suspect_s <= (1 - AGREEMENT) * self._recent_s
        if suspect:
            change = self._agreed([window for window in self._recent if window.suspect])
            ratios = self._ratios_to_limits(change)
            if cause := next((cause for cause, ratio in ratios.items() if ratio >= 1), None):
                self._observe_change(change, cause, elapsed_s)
                return
            calm = max(ratios.values()) < DEADBAND
        latch, alarm_modes = self._state.latch, self._state.alarm_modes
        if latch.severity:
            weight = OTHER_MODE_WEIGHT if alarm_modes and verdict.mode not in alarm_modes else 1.0
            latch.observe(None, weight * min(elapsed_s, DELAYS.most_s), DELAYS, calm=calm)
        else:
            alarm_modes.clear()
            latch.observe(None, elapsed_s, ERRATIC_DELAYS)
            # The first windows of a step must not be taken for drift.
            if suspect or not self._recent[-1].suspect:
                self._follow(verdict, elapsed_s)

    def _remember(self, window: _Window) -> None:
        self._windows_since_stop += 1
        self._recent.append(window)
        self._recent_s += window.weight_s
        self._suspect_s += window.suspect * window.weight_s
        while self._recent_s - self._recent[0].weight_s >= MEMORY_S - 1e-6:
            oldest = self._recent.popleft()
            self._recent_s -= oldest.weight_s
            self._suspect_s -= oldest.suspect * oldest.weight_s

    def _agreed(self, windows: list[_Window]) -> Change:
        return self._consensus.of(
            [window.verdict for window in windows], self._drift, self._windows_since_stop
        )

    def _ratios_to_limits(self, change: Change) -> dict[Cause, float]:
        largest = float(np.abs(change.residual).max())
        return {
            Cause.KNOWN_FAULT: float(change.fault is not None),
            Cause.GROWTH: change.growth / GROWTH_LIMIT / self._factor,
            Cause.STEP: min(change.step / STEP_LIMIT, largest / MIN_STEP) / self._factor,
        }

    def _observe_change(self, change: Change, cause: Cause, elapsed_s: float) -> None:
        self.found = change, cause
        self._state.alarm_modes.add(change.mode)
        critical = change.growth >= CRITICAL_GROWTH * self._factor
        # A bearing that is breaking up is erratic too. On an accelerometer, that much cannot be a voice.
        urgent = critical and change.louder_than_any_mode and self._hears_no_voices
        delays = DELAYS if change.steady or urgent else ERRATIC_DELAYS
        self._state.latch.observe(Severity.CRITICAL if critical else Severity.WARNING, elapsed_s, delays)

    def _follow(self, verdict: Verdict, elapsed_s: float) -> None:
        if verdict.score >= MAX_FOLLOWED_SCORE:
            return
        novelty = verdict.deviation - self._drift[verdict.mode]
        rate = min(elapsed_s / DRIFT_TIME_S, 1 / DRIFT_WINDOWS)
        if verdict.score > SCORE_LIMIT:
            # A shout must pull no harder than an ordinary window does.
            rate /= max(float(self._consensus.size(novelty)), 1.0)
        self._drift[verdict.mode] += rate * novelty
