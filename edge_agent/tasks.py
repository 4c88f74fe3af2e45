"""Slow work, kept off the scoring loop."""

import logging
import queue
import sqlite3
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from edge_agent.errors import StethosError

MAX_WAITING_BYTES = 192_000_000
# The evidence of some 800 alarms. Beyond it, the thread no longer rests or gives way.
CROWDED_BYTES = 128_000_000
TASK_OVERHEAD_BYTES = 10_000
REST_FACTOR = 20
LONGEST_REST_S = 0.02
LONGEST_GIVING_WAY_S = 15.0

log = logging.getLogger(__name__)


class _Job(NamedTuple):
    kind: str
    task: Callable[[], object]
    size_bytes: int
    added_s: float


class TaskThread:
    """One thread that does tasks in turn. `troubles` says why the last task of each kind failed.

    It gives way for as long as `is_in_the_way()`, within bounds on the wait and on the memory.
    Unlike an executor's thread, this one cannot keep the process from ending while a disk hangs.
    """

    def __init__(self, name: str, is_in_the_way: Callable[[], bool] = lambda: False) -> None:
        self._is_in_the_way = is_in_the_way
        self.troubles: dict[str, str] = {}
        self._waiting: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._unstarted: set[Callable[[], object]] = set()
        self._added_bytes = self._done_bytes = 0
        self._finishing = threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        return self._added_bytes == self._done_bytes

    def add(self, kind: str, task: Callable[[], object], size_bytes: int = 0) -> None:
        """`kind` completes "Stethos cannot ...". `size_bytes` is the memory that the task holds on to.

        A task that is already waiting is not added again.
        """
        if task in self._unstarted:
            return
        if self._added_bytes - self._done_bytes > MAX_WAITING_BYTES:
            self.troubles[kind] = f"Stethos cannot {kind}: too much is waiting for the disk."
            return
        self._unstarted.add(task)
        self._added_bytes += size_bytes + TASK_OVERHEAD_BYTES
        self._waiting.put(_Job(kind, task, size_bytes + TASK_OVERHEAD_BYTES, time.monotonic()))

    def finish(self, timeout_s: float) -> None:
        self._finishing.set()
        self._waiting.put(None)
        self._thread.join(timeout_s)

    @property
    def _is_crowded(self) -> bool:
        return self._added_bytes - self._done_bytes > CROWDED_BYTES

    def _run(self) -> None:
        while job := self._waiting.get():
            self._give_way(job.added_s + LONGEST_GIVING_WAY_S)
            began_s = time.thread_time()
            self._do(job.kind, job.task, job.size_bytes)
            del job
            # When a whole plant alarms at once, its evidence must not hold up its events.
            if not self._is_crowded:
                self._finishing.wait(min(REST_FACTOR * (time.thread_time() - began_s), LONGEST_REST_S))

    def _give_way(self, until_s: float) -> None:
        while self._is_in_the_way() and time.monotonic() < until_s:
            if self._is_crowded or self._finishing.wait(LONGEST_REST_S):
                return

    def _do(self, kind: str, task: Callable[[], object], size_bytes: int) -> None:
        self._unstarted.discard(task)
        try:
            task()
        except Exception as error:
            self.troubles[kind] = f"Stethos cannot {kind}: {explain(error)}"
        else:
            self.troubles.pop(kind, None)
        self._done_bytes += size_bytes


def explain(error: Exception) -> StethosError:
    """An error that nobody foresaw is logged with its traceback."""
    if isinstance(error, StethosError):
        return error
    if isinstance(error, OSError | sqlite3.Error):
        reason = getattr(error, "strerror", None) or str(error)
        return StethosError(reason, "Check the disk's free space and permissions")
    log.error("Unexpected error", exc_info=error)
    return StethosError(repr(error), "This is a fault in Stethos; the log has the details")
