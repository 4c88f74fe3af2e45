"""Everything that reaches the scoring loop from other threads: the sources' items, and calls."""

import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from edge_agent.signal import Block, Gap
from edge_agent.sources.items import Item

BEHIND_AFTER_S = 0.05
STALE_AFTER_S = 5.0
QUEUE_BYTES = 16_000_000
ALL_QUEUES_BYTES = 64_000_000
ITEM_OVERHEAD_BYTES = 400
# Enough that a reader need not wake for each small file.
FILE_QUEUE_BYTES = 250_000
# Machines are scored together, in rounds so short that no call or event waits long.
ROUND_BYTES, ROUND_ITEMS = 1_200_000, 60

Call = Callable[[], None]


@dataclass(eq=False)
class MachineQueue:
    """A `live` one never makes its source wait, and drops old data instead.

    A burst stays the latest word on its machine until the next, so only a `continuous` queue goes stale.
    """

    machine: str
    live: bool
    continuous: bool
    dropped_samples: int = 0
    size_bytes: int = 0
    open: bool = True
    broken: bool = False
    held: bool = False
    items: deque[tuple[Item, int, float]] = field(default_factory=deque)


class Inbox:
    """Calls come first. Queues take turns, so that a busy machine cannot starve the others."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._calls: SimpleQueue[Call | None] = SimpleQueue()
        self._lock = threading.Lock()
        self._room = threading.Condition(self._lock)
        self._ready: deque[MachineQueue] = deque()
        self._size_bytes = 0
        self._is_gathering = self._owes_waking = False
        self._waited_s = 0.0
        self.last_drop_s = -math.inf

    @property
    def calls_waiting(self) -> int:
        return self._calls.qsize()

    @property
    def is_behind(self) -> bool:
        """Whether a live sensor's data is being kept waiting."""
        return bool(self._ready) and self._waited_s > BEHIND_AFTER_S

    def call(self, call: Call) -> None:
        """Safe in a signal handler too."""
        self._calls.put(call)

    def put(self, queue: MachineQueue, item: Item) -> None:
        size = ITEM_OVERHEAD_BYTES + (item.samples.nbytes if isinstance(item, Block) else 0)
        with self._lock:
            while queue.open and not queue.live and queue.size_bytes > FILE_QUEUE_BYTES:
                self._room.wait()
            if not queue.open:
                return
            if not (queue.items or queue.held):
                self._make_ready(queue)
            queue.items.append((item, size, self._clock()))
            queue.size_bytes += size
            self._size_bytes += size
            while queue.live and self._is_overfull(queue):
                self._drop(queue)

    @contextmanager
    def gathering(self) -> Iterator[None]:
        """Items that are put meanwhile wake the loop together, at the end. For one thread only."""
        self._is_gathering = True
        try:
            yield
        finally:
            with self._lock:
                self._is_gathering = False
                self._wake()

    def hold(self, queue: MachineQueue, held: bool) -> None:
        """The items of a queue that is held wait in it."""
        with self._lock:
            if queue.items and held and not queue.held:
                self._ready.remove(queue)
            elif queue.items and queue.held and not held:
                self._make_ready(queue)
            queue.held = held

    def close(self, queue: MachineQueue) -> None:
        with self._lock:
            queue.open = False
            if queue.items and not queue.held:
                self._ready.remove(queue)
            while queue.items:
                self._pop(queue)
            self._room.notify_all()

    def next_call(self, timeout_s: float) -> Call | None:
        """Waits only while there is neither a call nor an item."""
        if self._ready and self._calls.empty():
            return None
        try:
            return self._calls.get(timeout=max(timeout_s, 0))
        except Empty:
            return None

    def next_round(self) -> list[tuple[str, Item]]:
        """An item each from the queues whose turn it is, with the name of its machine."""
        taken: list[tuple[str, Item]] = []
        with self._lock:
            now_s, least_left_bytes = self._clock(), self._size_bytes - ROUND_BYTES
            for _ in range(min(len(self._ready), ROUND_ITEMS)):
                queue = self._ready.popleft()
                taken.append((queue.machine, self._take(queue, now_s)))
                if self._size_bytes <= least_left_bytes:
                    break
        return taken

    def _take(self, queue: MachineQueue, now_s: float) -> Item:
        """A gap stands where data was dropped."""
        self._waited_s = now_s - queue.items[0][2] if queue.live else 0.0
        if queue.live and queue.continuous:
            while queue.items and queue.items[0][2] < now_s - STALE_AFTER_S:
                self._drop(queue)
        item = Gap() if queue.broken else self._pop(queue)
        queue.broken = False
        if queue.items:
            self._ready.append(queue)
        if not queue.live and queue.size_bytes <= FILE_QUEUE_BYTES / 2:
            self._room.notify_all()
        return item

    def _make_ready(self, queue: MachineQueue) -> None:
        self._ready.append(queue)
        if len(self._ready) == 1:
            self._owes_waking = True
            self._wake()

    def _wake(self) -> None:
        if self._owes_waking and not self._is_gathering:
            self._owes_waking = False
            self._calls.put(None)

    def _is_overfull(self, queue: MachineQueue) -> bool:
        """The newest block always stays, with the gap that may follow it."""
        return len(queue.items) > 2 and (
            queue.size_bytes > QUEUE_BYTES or self._size_bytes > ALL_QUEUES_BYTES
        )

    def _drop(self, queue: MachineQueue) -> None:
        item = self._pop(queue)
        queue.broken = True
        if isinstance(item, Block):
            queue.dropped_samples += len(item.samples)
            self.last_drop_s = self._clock()

    def _pop(self, queue: MachineQueue) -> Item:
        item, size, _ = queue.items.popleft()
        queue.size_bytes -= size
        self._size_bytes -= size
        return item
