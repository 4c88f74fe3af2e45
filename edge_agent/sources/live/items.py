"""What a source hands to its machine."""

from collections.abc import Callable
from dataclasses import dataclass

from edge_agent.facts import Facts
from edge_agent.signal import Block, Gap, Trouble
from edge_agent.sources.recordings import Recording, Timeline, open_recording


@dataclass(frozen=True, slots=True)
class FileRead:
    """Follows the last item of a watched folder's file. Storing `key` keeps it from being read again."""

    key: str


@dataclass(frozen=True, slots=True)
class Finished:
    """A `files` source has played its last recording."""


Item = Block | Gap | Trouble | FileRead | Finished
Deliver = Callable[[Item], None]


@dataclass(slots=True)
class Listener:
    """One machine's end of a source. The `remembered` facts are its model's; `rows` is None without one."""

    receive: Deliver
    facts: Facts
    remembered: Facts
    rows: bool | None
    attached: bool = True

    @property
    def every_s(self) -> float | None:
        return self.facts.every or self.remembered.every

    def open(self, path: str) -> Recording:
        return open_recording(path, self.facts, remembered=self.remembered, rows=self.rows)

    def timeline(self) -> Timeline:
        return Timeline(self.facts, remembered=self.remembered, rows=self.rows)

    def deliver(self, item: Item) -> None:
        if self.attached:
            self.receive(item)
