"""An on-delay, a longer off-delay and a deadband: what keeps an alarm from chattering."""

from typing import NamedTuple

import msgspec

from edge_agent.monitor.events import Severity


class Delays(NamedTuple):
    """One observation counts for at most `most_s`, so that snapshots far apart must still agree.

    A good one takes back only `leak` of a bad one, so that a cause that comes and goes still adds up.
    """

    raise_after_s: float
    clear_after_s: float
    most_s: float
    leak: float = 0.5


class Latch(msgspec.Struct):
    """`severity` only rises while the cause holds, and falls to None when it has gone."""

    severity: Severity | None = None
    present_s: float = 0.0
    critical_s: float = 0.0
    calm_s: float = 0.0

    def observe(self, seen: Severity | None, elapsed_s: float, delays: Delays, *, calm: bool = True) -> None:
        """An observation with nothing `seen` that is not `calm` either lies in the deadband."""
        if seen is None and self.severity is None and not self.present_s:
            return
        weight_s = min(elapsed_s, delays.most_s)
        self.present_s = _moved(self.present_s, seen is not None, weight_s, delays)
        self.critical_s = _moved(self.critical_s, seen is Severity.CRITICAL, weight_s, delays)
        self.calm_s = self.calm_s + weight_s if seen is None and calm else 0.0
        if seen is Severity.CRITICAL and self.critical_s >= delays.raise_after_s:
            self.severity = Severity.CRITICAL
        elif seen and self.present_s >= delays.raise_after_s:
            self.severity = self.severity or Severity.WARNING
        elif self.calm_s >= delays.clear_after_s:
            self.release()

    def hold(self, severity: Severity) -> None:
        """Without the on-delay."""
        self.severity, self.calm_s = (
            Severity.CRITICAL if self.severity is Severity.CRITICAL else severity,
            0.0,
        )

    def release(self) -> None:
        self.severity, self.present_s, self.critical_s, self.calm_s = None, 0.0, 0.0, 0.0


def _moved(total_s: float, rising: bool, weight_s: float, delays: Delays) -> float:
    if rising:
        return min(total_s + weight_s, delays.raise_after_s)
    return max(total_s - delays.leak * weight_s, 0.0)


class IntervalMeter:
    """The time between observations. Each counts for its own length at least, even if its clock is off."""

    def __init__(self, first_s: float | None) -> None:
        self.next_at_least_s = first_s or 0.0
        self._last_s: float | None = None

    def elapsed_s(self, time_s: float, duration_s: float) -> float:
        since_s = max(0.0 if self._last_s is None else time_s - self._last_s, self.next_at_least_s)
        self._last_s, self.next_at_least_s = time_s, 0.0
        # Rounded, so that float error in a time stamp never moves an event by a window.
        return round(100 * max(since_s, duration_s)) / 100
