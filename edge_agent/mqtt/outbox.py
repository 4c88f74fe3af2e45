"""Messages that await the broker's acknowledgement. No I/O and no clock.

Each topic is a queue with at most one message in flight. That keeps it in order through refusals and
reconnects, and a topic that the broker refuses holds up no other.
"""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import msgspec

MAX_RETRY_WAIT_S = 30.0
# Under MQTT 3.1.1 a broker hangs up on a packet over its size limit, and says no more than that.
HANGUPS_BEFORE_TRIMMING = 3


@dataclass(slots=True, eq=False)
class Outgoing:
    """A topic's retained state, unless someone waits to hear that it was delivered."""

    topic: str
    payload: bytes
    on_delivered: Callable[[], None] | None = None
    hangups: int = 0

    @property
    def retain(self) -> bool:
        return self.on_delivered is None

    def trim(self) -> None:
        self.payload = _without_evidence(self.payload)


@dataclass(slots=True)
class _TopicQueue:
    messages: deque[Outgoing] = field(default_factory=deque)
    in_flight: bool = False
    failures: int = 0


class Outbox:
    """Safe on any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queues: dict[str, _TopicQueue] = {}
        self._ready: deque[str] = deque()
        self._ready_events: deque[str] = deque()
        self._held_until_s: dict[str, float] = {}
        self._refusals: dict[str, str] = {}
        self._retained: dict[str, bytes] = {}

    def add(self, message: Outgoing) -> None:
        with self._lock:
            self._append(message)

    def retain(self, topic: str, payload: bytes) -> None:
        """Sets a topic's retained state, which supersedes any that is unsent. An empty one removes it."""
        with self._lock:
            if payload:
                self._retained[topic] = payload
            else:
                self._retained.pop(topic, None)
            self._supersede(topic, payload)

    def repeat_retained(self) -> None:
        """A broker that has restarted may have forgotten them."""
        with self._lock:
            for topic, payload in self._retained.items():
                if topic not in self._queues:
                    self._append(Outgoing(topic, payload))

    def take(self) -> Outgoing | None:
        """The next message, events first. Its queue waits for `delivered`, `refused` or `interrupted`."""
        with self._lock:
            if not (ready := self._ready_events or self._ready):
                return None
            queue = self._queues[ready.popleft()]
            queue.in_flight = True
            return queue.messages[0]

    def delivered(self, message: Outgoing) -> None:
        with self._lock:
            queue = self._queues[message.topic]
            queue.messages.popleft()
            queue.in_flight, queue.failures = False, 0
            self._refusals.pop(message.topic, None)
            if queue.messages:
                self._queue(message.topic)
            else:
                del self._queues[message.topic]
        if message.on_delivered:
            message.on_delivered()

    def refused(self, message: Outgoing, reason: str, now_s: float) -> None:
        with self._lock:
            self._refusals[message.topic] = reason
            self._hold(message.topic, now_s)

    def interrupted(self, in_flight: list[Outgoing], now_s: float) -> None:
        """The connection broke. If a message did that, it was the oldest, so the others go before it."""
        with self._lock:
            for message in in_flight[1:]:
                self._queues[message.topic].in_flight = False
                self._queue(message.topic)
            for suspect in in_flight[:1]:
                suspect.hangups += 1
                if suspect.hangups >= HANGUPS_BEFORE_TRIMMING:
                    if self._retained.get(suspect.topic) == suspect.payload:
                        self._retained[suspect.topic] = _without_evidence(suspect.payload)
                    suspect.trim()
                    self._refusals[suspect.topic] = "it hangs up, as on a packet over its size limit"
                self._hold(suspect.topic, now_s)

    def release(self, now_s: float) -> None:
        """Lets the queues that have waited long enough try again."""
        with self._lock:
            for topic in [topic for topic, until_s in self._held_until_s.items() if until_s <= now_s]:
                del self._held_until_s[topic]
                self._queue(topic)

    def first_refusal(self) -> tuple[str, str] | None:
        """A topic that the broker keeps refusing, and its reason."""
        with self._lock:
            return next(iter(self._refusals.items()), None)

    def _append(self, message: Outgoing) -> None:
        queue = self._queues.setdefault(message.topic, _TopicQueue())
        queue.messages.append(message)
        if len(queue.messages) == 1:
            self._queue(message.topic)

    def _supersede(self, topic: str, payload: bytes) -> None:
        queue = self._queues.get(topic)
        if queue and len(queue.messages) > queue.in_flight:
            while len(queue.messages) > queue.in_flight:
                queue.messages.pop()
            queue.messages.append(Outgoing(topic, payload))
        else:
            self._append(Outgoing(topic, payload))

    def _queue(self, topic: str) -> None:
        (self._ready if self._queues[topic].messages[0].retain else self._ready_events).append(topic)

    def _hold(self, topic: str, now_s: float) -> None:
        queue = self._queues[topic]
        queue.in_flight = False
        self._held_until_s[topic] = now_s + min(2.0 ** min(queue.failures, 10), MAX_RETRY_WAIT_S)
        queue.failures += 1


def _without_evidence(payload: bytes) -> bytes:
    """The evidence is what makes a payload large."""
    if b'"evidence":' not in payload:
        return payload
    return msgspec.json.encode(msgspec.json.decode(payload) | {"evidence": {}})
