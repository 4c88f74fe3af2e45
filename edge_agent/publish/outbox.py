"""Messages that await the broker's acknowledgement. No I/O and no clock.

Each topic is a lane with at most one message in flight. That keeps a machine's events in order through
refusals and reconnects, and a lane that the broker refuses holds up no other.
"""

import threading
from collections import deque
from dataclasses import dataclass, field
from itertools import islice

import msgspec

from edge_agent.monitor.events import AlarmKind, Event

MAX_EVENTS = 10_000
MAX_RETRY_WAIT_S = 30.0
# Under MQTT 3.1.1 a broker hangs up on a packet over its size limit, and says no more than that.
HANGUPS_BEFORE_TRIMMING = 3


@dataclass(slots=True, eq=False)
class Letter:
    """An event, or else a topic's retained state."""

    topic: str
    payload: bytes
    event_id: str | None = None
    alarm: AlarmKind | None = None
    hangups: int = 0

    @property
    def retain(self) -> bool:
        return self.event_id is None

    def trim(self) -> None:
        self.payload = _without_evidence(self.payload)


@dataclass(slots=True)
class _Lane:
    letters: deque[Letter] = field(default_factory=deque)
    in_flight: bool = False
    failures: int = 0


class Outbox:
    """Safe on any thread."""

    def __init__(self, max_events: int = MAX_EVENTS) -> None:
        self.events_waiting = 0
        self._max_events = max_events
        self._lock = threading.Lock()
        self._lanes: dict[str, _Lane] = {}
        self._ready: deque[str] = deque()
        self._ready_events: deque[str] = deque()
        self._held_until_s: dict[str, float] = {}
        self._refusals: dict[str, str] = {}
        self._retained: dict[str, bytes] = {}
        self._delivered: list[str] = []
        self._lost: list[str] = []

    def add_event(self, topic: str, event: Event) -> None:
        with self._lock:
            self._append(Letter(topic, msgspec.json.encode(event), event.id, event.alarm))
            self.events_waiting += 1
            if self.events_waiting > self._max_events:
                self._shed_one()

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
                if topic not in self._lanes:
                    self._append(Letter(topic, payload))

    def take(self) -> Letter | None:
        """The next letter, events first. Its lane waits for `delivered`, `refused` or `interrupted`."""
        with self._lock:
            if not (ready := self._ready_events or self._ready):
                return None
            lane = self._lanes[ready.popleft()]
            lane.in_flight = True
            return lane.letters[0]

    def delivered(self, letter: Letter) -> None:
        with self._lock:
            lane = self._lanes[letter.topic]
            lane.letters.popleft()
            lane.in_flight, lane.failures = False, 0
            self._refusals.pop(letter.topic, None)
            if letter.event_id:
                self._delivered.append(letter.event_id)
                self.events_waiting -= 1
            if lane.letters:
                self._queue(letter.topic)
            else:
                del self._lanes[letter.topic]

    def refused(self, letter: Letter, reason: str, now_s: float) -> None:
        with self._lock:
            self._refusals[letter.topic] = reason
            self._hold(letter.topic, now_s)

    def interrupted(self, in_flight: list[Letter], now_s: float) -> None:
        """The connection broke. If a letter did that, it was the oldest, so the others go before it."""
        with self._lock:
            for letter in in_flight[1:]:
                self._lanes[letter.topic].in_flight = False
                self._queue(letter.topic)
            for suspect in in_flight[:1]:
                suspect.hangups += 1
                if suspect.hangups >= HANGUPS_BEFORE_TRIMMING:
                    if self._retained.get(suspect.topic) == suspect.payload:
                        self._retained[suspect.topic] = _without_evidence(suspect.payload)
                    suspect.trim()
                    self._refusals[suspect.topic] = "it hangs up, as on a packet over its size limit"
                self._hold(suspect.topic, now_s)

    def release(self, now_s: float) -> None:
        """Lets the lanes that have waited long enough try again."""
        with self._lock:
            for topic in [topic for topic, until_s in self._held_until_s.items() if until_s <= now_s]:
                del self._held_until_s[topic]
                self._queue(topic)

    def first_refusal(self) -> tuple[str, str] | None:
        """A topic that the broker keeps refusing, and its reason."""
        with self._lock:
            return next(iter(self._refusals.items()), None)

    def take_settled(self) -> tuple[list[str], list[str]]:
        """The ids of the events that were delivered, and of those lost to overflow, since the last call."""
        with self._lock:
            settled = self._delivered, self._lost
            self._delivered, self._lost = [], []
            return settled

    def _append(self, letter: Letter) -> None:
        lane = self._lanes.setdefault(letter.topic, _Lane())
        lane.letters.append(letter)
        if len(lane.letters) == 1:
            self._queue(letter.topic)

    def _supersede(self, topic: str, payload: bytes) -> None:
        lane = self._lanes.get(topic)
        if lane and len(lane.letters) > lane.in_flight:
            while len(lane.letters) > lane.in_flight:
                lane.letters.pop()
            lane.letters.append(Letter(topic, payload))
        else:
            self._append(Letter(topic, payload))

    def _queue(self, topic: str) -> None:
        (self._ready if self._lanes[topic].letters[0].retain else self._ready_events).append(topic)

    def _hold(self, topic: str, now_s: float) -> None:
        lane = self._lanes[topic]
        lane.in_flight = False
        self._held_until_s[topic] = now_s + min(2.0 ** min(lane.failures, 10), MAX_RETRY_WAIT_S)
        lane.failures += 1

    def _shed_one(self) -> None:
        """Drops the oldest event of the noisiest machine that a later one of the same alarm supersedes."""
        for lane in sorted(self._lanes.values(), key=lambda lane: len(lane.letters), reverse=True):
            if victim := _superseded(lane):
                lane.letters.remove(victim)
                self._lost.append(str(victim.event_id))
                self.events_waiting -= 1
                return


def _superseded(lane: _Lane) -> Letter | None:
    oldest: dict[AlarmKind | None, Letter] = {}
    for letter in islice(lane.letters, lane.in_flight, None):
        if letter.alarm in oldest:
            return oldest[letter.alarm]
        oldest[letter.alarm] = letter
    return None


def _without_evidence(payload: bytes) -> bytes:
    """The evidence is what makes a payload large."""
    if b'"evidence":' not in payload:
        return payload
    return msgspec.json.encode(msgspec.json.decode(payload) | {"evidence": {}})
