"""What arrival times reveal about a continuous stream: losses, stale backlog and the true sample rate.

Few sensors number or date their samples, so the agent's own clock must tell. Times are passed in.
"""

from collections import deque
from typing import NamedTuple

from edge_agent.signal import Floats, Gap

RATE_TOLERANCE = 0.05
LATE_S = 0.2
CATCH_UP_S = 1.8
STALE_S = 8.0
SPAN_S = 1.6
VERDICT_S = 6.4


class Timed(NamedTuple):
    samples: Floats
    start_s: float


class Continuity:
    """Tells a delay from a loss. Late samples wait, to see whether the stream catches up with the clock."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._due_s: float | None = None
        self._held: list[Timed] = []
        self._held_since_s = self._first_late_s = self._least_late_s = 0.0

    def admit(self, samples: Floats, now_s: float) -> list[Timed | Gap]:
        duration_s = len(samples) / self._rate_hz
        due_s = now_s if self._due_s is None else self._due_s + duration_s
        late_s = now_s - due_s
        fresh = Timed(samples, now_s - duration_s)
        # Long blocks are lost whole, so a delay of part of one is no loss.
        if late_s <= max(LATE_S, 0.75 * duration_s):
            # Nothing arrives before it is measured, so early samples correct the clock at once.
            self._due_s = due_s + min(late_s, RATE_TOLERANCE * duration_s)
            return [self._drop(0), fresh] if self._holds_stale(now_s) else [*self._release(), fresh]
        # A loss makes a stream late once. One that falls ever further behind is stuck in a queue.
        queued = late_s - self._first_late_s > LATE_S + (now_s - self._held_since_s) / 4
        if not self._held or (queued and not self._holds_stale(now_s)):
            self._held_since_s, self._first_late_s = now_s, late_s
        gaining = late_s < self._first_late_s - LATE_S and not self._holds_stale(now_s)
        if now_s - self._held_since_s > CATCH_UP_S and not gaining:
            self._due_s, lost_samples = now_s, round(late_s * self._rate_hz)
            if self._holds_stale(now_s) or late_s - self._least_late_s > LATE_S:
                return [self._drop(lost_samples), fresh]
            # All that waits is equally late, so the loss came before it.
            return [Gap(lost_samples), *(Timed(each, at_s + late_s) for each, at_s in self._release()), fresh]
        self._least_late_s = min(self._least_late_s, late_s) if self._held else late_s
        self._due_s = due_s
        self._held.append(Timed(samples, due_s - duration_s))
        return []

    def skip(self, lost_samples: int) -> Gap:
        """Take note of a break that the source itself saw."""
        if self._due_s is not None:
            self._due_s += lost_samples / self._rate_hz
        return self._drop(lost_samples)

    def _holds_stale(self, now_s: float) -> bool:
        return bool(self._held) and now_s - self._held[0].start_s > STALE_S

    def _release(self) -> list[Timed]:
        held, self._held = self._held, []
        return held

    def _drop(self, lost_samples: int) -> Gap:
        return Gap(lost_samples + sum(len(timed.samples) for timed in self._release()))


class _Arrival(NamedTuple):
    time_s: float
    total: int


class RateMeter:
    """Measures the sample rate between the promptest arrivals of short spans, which jitter least.

    Both halves of the last few seconds must agree, so that one outage is not taken for a slow sensor. Only
    spans that have ended count, since the promptest message of a batch is its last.
    """

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._total = 0
        self._spans: deque[tuple[float, _Arrival]] = deque()
        self.wrong_rate_hz: float | None = None

    def skip(self, lost_samples: int) -> None:
        self._total += lost_samples

    def count(self, samples: int, now_s: float) -> None:
        self._total += samples
        mark = _Arrival(now_s, self._total)
        opened_s, best = self._spans[-1] if self._spans else (now_s - SPAN_S, None)
        if best is None or now_s - opened_s >= SPAN_S:
            self._judge(opened_s)
            self._spans.append((now_s - (now_s - opened_s) % SPAN_S if best else now_s, mark))
        elif mark.total - best.total > (now_s - best.time_s) * self._rate_hz:
            self._spans[-1] = opened_s, mark

    def _judge(self, last_opened_s: float) -> None:
        spans, earliest_s = self._spans, last_opened_s - VERDICT_S + 1e-3
        while len(spans) > 3 and spans[1][0] <= earliest_s:
            spans.popleft()
        if len(spans) < 3 or spans[0][0] > earliest_s:
            return
        first, middle, last = (spans[index][1] for index in (0, (len(spans) - 1) // 2, -1))
        low, high = sorted(_rate_hz(*half) / self._rate_hz - 1 for half in [(first, middle), (middle, last)])
        if low > RATE_TOLERANCE or high < -RATE_TOLERANCE:
            self.wrong_rate_hz = self.wrong_rate_hz or _rate_hz(first, last)
        elif max(-low, high) < 0.8 * RATE_TOLERANCE:
            self.wrong_rate_hz = None


def _rate_hz(earlier: _Arrival, later: _Arrival) -> float:
    return (later.total - earlier.total) / max(later.time_s - earlier.time_s, 1e-6)
