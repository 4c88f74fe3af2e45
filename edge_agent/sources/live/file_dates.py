"""When the files of a watched folder were recorded.

Unlike a replay's timeline, this one may step back, so that one wrong date does not shift all that follow.
"""

import math

COPIED_WITHIN_S = 5.0


class FileDates:
    """Files saved faster than they can have been recorded were copied, and are spaced as in a replay."""

    def __init__(self, every_s: float | None) -> None:
        self._every_s = every_s or 0.0
        self._last_stated_s: float | None = None
        self._last_saved_s = -math.inf
        self._last_start_s = self._last_step_s = 0.0

    def place(
        self, stated_s: float | None, duration_s: float, saved_s: float, next_saved_s: float, files_left: int
    ) -> float:
        """The start of a file that `files_left` others are waiting behind."""
        step_s = max(self._every_s, duration_s)
        if stated_s and stated_s != self._last_stated_s:
            start_s = stated_s
        elif stated_s or _were_copied(self._last_saved_s, saved_s, self._last_step_s):
            start_s = self._last_start_s + self._last_step_s
        else:
            start_s = saved_s - duration_s
            if _were_copied(saved_s, next_saved_s, step_s):
                start_s -= files_left * step_s  # so that the last of them does not lie in the future
        self._last_stated_s, self._last_saved_s = stated_s, -math.inf if stated_s else saved_s
        self._last_start_s, self._last_step_s = start_s, step_s
        return start_s


def _were_copied(saved_s: float, next_saved_s: float, step_s: float) -> bool:
    return abs(next_saved_s - saved_s) < min(step_s / 2, COPIED_WITHIN_S)
