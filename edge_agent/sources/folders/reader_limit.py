"""Keeps a backlog on many machines from being read into memory all at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

READERS = 4
LONGEST_STANDSTILL_S = 1.0


class ReaderLimit:
    """A few readers go at a time. If none of them finishes, as on a hung share, the next goes anyway."""

    def __init__(self) -> None:
        self._head_of_queue = threading.Lock()
        self._free = threading.Semaphore(READERS)

    @contextmanager
    def take(self) -> Iterator[None]:
        with self._head_of_queue:
            counted = self._free.acquire(timeout=LONGEST_STANDSTILL_S)
        try:
            yield
        finally:
            if counted:
                self._free.release()
