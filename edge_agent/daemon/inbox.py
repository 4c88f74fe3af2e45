"""Everything that reaches the scoring loop from other threads: the sources' items, and calls."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable

from edge_agent.signal import Block, Gap
from edge_agent.sources.live.items import Item

STALE_AFTER_S = 5.0
LANE_BYTES = 16_000_000
ALL_LANES_BYTES = 64_000_000
ITEM_OVERHEAD_BYTES = 400
# Enough that a reader need not wake for each small file.
PATIENT_LANE_BYTES = 250_000

Call = Callable[[], None]


class Lane:
    """One machine's queue. A `live` one never makes its source wait, and drops old data instead.

    A burst stays the latest word on its machine until the next, so only a `continuous` lane goes stale.
    """

    def __init__(self, machine: str, *, live: bool, continuous: bool) -> None:
        self.machine = machine
        self.live = live
        self.continuous = continuous
        self.open = True
        self.items: deque[tuple[Item, int, float]] = deque()
        self.size_bytes = 0
        self.dropped_samples = 0
        self.broken = False


class Inbox:
    """Calls come first. Lanes take turns, so that a busy machine cannot starve the others."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._calls: queue.SimpleQueue[Call | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._room = threading.Condition(self._lock)
        self._turns: deque[Lane] = deque()
        self._size_bytes = 0

    @property
    def calls_waiting(self) -> int:
        return self._calls.qsize()

    def call(self, call: Call) -> None:
        """Safe in a signal handler too."""
        self._calls.put(call)

    def put(self, lane: Lane, item: Item) -> None:
        size = ITEM_OVERHEAD_BYTES + (item.samples.nbytes if isinstance(item, Block) else 0)
        with self._lock:
            while lane.open and not lane.live and lane.size_bytes > PATIENT_LANE_BYTES:
                self._room.wait()
            if not lane.open:
                return
            if not lane.items:
                self._turns.append(lane)
                if len(self._turns) == 1:
                    self._calls.put(None)
            lane.items.append((item, size, self._clock()))
            lane.size_bytes += size
            self._size_bytes += size
            while lane.live and self._is_overfull(lane):
                self._drop(lane)

    def close(self, lane: Lane) -> None:
        with self._lock:
            lane.open = False
            if lane.items:
                self._turns.remove(lane)
            while lane.items:
                self._pop(lane)
            self._room.notify_all()

    def next_call(self, timeout_s: float) -> Call | None:
        """Waits only while there is neither a call nor an item."""
        if self._turns and self._calls.empty():
            return None
        try:
            return self._calls.get(timeout=max(timeout_s, 0))
        except queue.Empty:
            return None

    def next_item(self) -> tuple[Lane, Item] | None:
        """A gap stands where data was dropped."""
        with self._lock:
            if not self._turns:
                return None
            lane = self._turns.popleft()
            if lane.live and lane.continuous:
                stale_s = self._clock() - STALE_AFTER_S
                while lane.items and lane.items[0][2] < stale_s:
                    self._drop(lane)
            item = Gap() if lane.broken else self._pop(lane)
            lane.broken = False
            if lane.items:
                self._turns.append(lane)
            if not lane.live and lane.size_bytes <= PATIENT_LANE_BYTES / 2:
                self._room.notify_all()
            return lane, item

    def _is_overfull(self, lane: Lane) -> bool:
        """The newest block always stays, with the gap that may follow it."""
        return len(lane.items) > 2 and (lane.size_bytes > LANE_BYTES or self._size_bytes > ALL_LANES_BYTES)

    def _drop(self, lane: Lane) -> None:
        item = self._pop(lane)
        lane.broken = True
        if isinstance(item, Block):
            lane.dropped_samples += len(item.samples)

    def _pop(self, lane: Lane) -> Item:
        item, size, _ = lane.items.popleft()
        lane.size_bytes -= size
        self._size_bytes -= size
        return item
