"""When each machine's readings are published."""

import time
from collections.abc import Iterable


class Schedule:
    """Each machine has its own moment in the period, so that the readings do not all come at once."""

    def __init__(self) -> None:
        self._due_s: dict[str, float] = {}

    def __contains__(self, machine: str) -> bool:
        return machine in self._due_s

    def configure(self, machines: Iterable[str], period_s: float) -> None:
        self._period_s, latest_s = period_s, time.monotonic() + period_s
        self._due_s = {name: min(self._due_s.get(name, 0.0), latest_s) for name in machines}
        self._offsets_s = {
            name: period_s * place / len(self._due_s) for place, name in enumerate(self._due_s)
        }

    def hasten(self, machine: str) -> None:
        if machine in self._due_s:
            self._due_s[machine] = 0.0

    def due(self) -> list[str]:
        now_s = time.monotonic()
        return [name for name, due_s in self._due_s.items() if due_s <= now_s]

    def note_done(self, machine: str) -> None:
        now_s = time.monotonic()
        self._due_s[machine] = now_s + self._period_s - (now_s - self._offsets_s[machine]) % self._period_s
