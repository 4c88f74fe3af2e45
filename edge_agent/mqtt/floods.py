"""Finds the topic that floods the agent's one connection, so that it can be shut out. No I/O and no clock."""

from collections import Counter

# A flood keeps the connection from catching up for this long, with this many messages of its own.
BEHIND_S = 1.0
FLOOD_MESSAGES = 2000
BYTES_AS_COSTLY_AS_A_MESSAGE = 20_000
SHUT_OUT_S = 60.0


class FloodGuard:
    """It goes by whether this computer keeps up. `shut_out` says until when each topic must be left alone."""

    def __init__(self) -> None:
        self.shut_out: dict[str, float] = {}
        self._behind_since_s = 0.0
        self._counts: Counter[str] = Counter()

    def note_caught_up(self) -> None:
        self._counts.clear()

    def count(self, topic: str, size_bytes: int, now_s: float) -> bool:
        """Whether this message gets its topic shut out."""
        if not self._counts:
            self._behind_since_s = now_s
        self._counts[topic] += 1 + size_bytes // BYTES_AS_COSTLY_AS_A_MESSAGE
        if self._counts[topic] < FLOOD_MESSAGES or now_s - self._behind_since_s < BEHIND_S:
            return False
        # Where hundreds of sensors are too much together, none of them is to blame.
        floods = self._counts[topic] >= self._counts.total() / 10
        self._counts.clear()
        if floods:
            self.shut_out[topic] = now_s + SHUT_OUT_S
        return floods

    def readmit(self, now_s: float) -> list[str]:
        """The topics that get another chance."""
        due = [topic for topic, until_s in self.shut_out.items() if until_s <= now_s]
        self.shut_out = {topic: until_s for topic, until_s in self.shut_out.items() if topic not in due}
        return due
