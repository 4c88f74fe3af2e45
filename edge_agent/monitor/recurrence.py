"""Finds a fault that comes and goes, such as cavitation or a rub: the same large rise, in bout after bout."""

from collections import deque

import msgspec

from edge_agent.monitor.consensus import Cause, Change, Consensus, Suspect
from edge_agent.monitor.detector import Finding, Observation, Signs
from edge_agent.monitor.explain import explain_change
from edge_agent.monitor.latch import Latch
from edge_agent.monitor.reference import NORMAL, UNKNOWN
from edge_agent.signal import Channel

RAISE_AT_S = 100.0
# So one long disturbance is not enough: it takes five bouts or more.
MOST_OF_A_BOUT_S = 25.0
MOST_OF_A_WINDOW_S = 10.0
# A calm second takes back this much, so a fault must show for a tenth of the time.
LEAK = 0.1
CLEAR_AFTER_S = 300.0
COMPARED_WINDOWS = 30
FEWEST_COMPARED_WINDOWS = 5
COMPARE_EVERY_S = 10.0


class RecurrenceState(msgspec.Struct):
    latch: Latch = msgspec.field(default_factory=Latch)
    total_s: float = 0.0
    bout_s: float = 0.0
    calm_s: float = 0.0


class RecurrenceDetector:
    def __init__(self, consensus: Consensus, state: RecurrenceState) -> None:
        self.latch = state.latch
        self.signs: Signs = {}
        self._state = state
        self._consensus = consensus
        self._suspects: deque[Suspect] = deque(maxlen=COMPARED_WINDOWS)
        self._uncompared_s = 0.0
        self._found: tuple[Change, tuple[Channel, ...]] | None = None

    def observe(self, observation: Observation) -> None:
        if not (verdict := observation.verdict):
            return
        state, weight_s = self._state, min(observation.elapsed_s, MOST_OF_A_WINDOW_S)
        is_suspect = self._consensus.is_suspect(verdict)
        if is_suspect and (verdict.label not in (NORMAL, UNKNOWN) or self._consensus.has_grown(verdict)):
            state.calm_s = 0.0
            if (added_s := min(weight_s, MOST_OF_A_BOUT_S - state.bout_s)) > 0:
                state.bout_s += added_s
                state.total_s = min(state.total_s + added_s, RAISE_AT_S)
                if state.total_s > MOST_OF_A_BOUT_S:
                    self._compare(Suspect(verdict, observation.has_siren), added_s, observation.channels)
        elif observation.fresh and state.total_s:
            state.bout_s, state.calm_s = state.bout_s * is_suspect, state.calm_s + weight_s
            state.total_s = max(state.total_s - LEAK * weight_s, 0.0)
            if state.calm_s >= CLEAR_AFTER_S or not state.total_s:
                self.latch.release()
                self._suspects.clear()
                self._found, self.signs = None, {}

    def finding(self, about: str | None) -> Finding | None:
        if self._found is None:
            return None
        change, channels = self._found
        finding = explain_change(change, Cause.INTERMITTENT, self._consensus, channels, about)
        return finding._replace(message=f"{finding.message}, again and again")

    def _compare(self, suspect: Suspect, weight_s: float, channels: tuple[Channel, ...]) -> None:
        self._suspects.append(suspect)
        self._uncompared_s += weight_s
        enough = self._state.total_s >= RAISE_AT_S and len(self._suspects) >= FEWEST_COMPARED_WINDOWS
        if not enough or self._uncompared_s < COMPARE_EVERY_S:
            return
        self._uncompared_s = 0.0
        change = self._consensus.of(self._suspects)
        if change.steady and (change.fault or change.growth >= self._consensus.growth_limit):
            self._found, self.signs = (change, channels), self._consensus.signs(change)
            self.latch.hold(self._consensus.severity(change))
