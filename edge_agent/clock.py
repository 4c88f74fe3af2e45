"""The agent's time of day. It follows a step of the computer's clock only once that has lasted."""

import threading
import time

# A time server or a person can set the clock wrongly for a moment. Events and shelves must not follow that.
STEP_MUST_LAST_S = 15.0
SMALLEST_STEP_S = 1.0


class Clock:
    """Safe on any thread. `stepped_s` adds up the steps that it has followed."""

    def __init__(self) -> None:
        self.stepped_s = 0.0
        self._offset_s = time.time() - time.monotonic()
        self._doubted: tuple[float, float] | None = None  # an offset, and when it was first seen
        self._lock = threading.Lock()

    def now_s(self) -> float:
        with self._lock:
            steady_s = time.monotonic()
            offset_s = time.time() - steady_s
            if abs(offset_s - self._offset_s) < SMALLEST_STEP_S:
                self._offset_s, self._doubted = offset_s, None
            elif self._doubted is None or abs(offset_s - self._doubted[0]) >= SMALLEST_STEP_S:
                self._doubted = offset_s, steady_s
            elif steady_s - self._doubted[1] >= STEP_MUST_LAST_S:
                self.stepped_s += offset_s - self._offset_s
                self._offset_s, self._doubted = offset_s, None
            return steady_s + self._offset_s


CLOCK = Clock()
