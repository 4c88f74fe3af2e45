"""Starts and stops the sources of all machines."""

import time
from collections.abc import Callable

from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.signal import Trouble
from edge_agent.sources.live.files import Player
from edge_agent.sources.live.items import Deliver, Listener
from edge_agent.sources.live.settings import FilesSource, SourceSettings
from edge_agent.sources.live.worker import Worker

Subscribe = Callable[[str, Callable[[bytes, bool], None]], Callable[[], None]]


class SourceHub:
    def __init__(self, *, subscribe: Subscribe, is_read: Callable[[str, str], bool]) -> None:
        self._attached: dict[str, tuple[Listener, Worker]] = {}

    def attach(
        self,
        machine: str,
        settings: SourceSettings,
        facts: Facts,
        deliver: Deliver,
        *,
        remembered: Facts = NOT_TOLD,
        rows: bool = False,
    ) -> None:
        self.detach(machine)
        listener = Listener(deliver, facts, remembered, rows)
        if not isinstance(settings, FilesSource):
            deliver(Trouble("This kind of source cannot be read yet."))
            return
        self._attached[machine] = (
            listener,
            Worker("Playback", Player(settings, listener).run, listener.deliver),
        )

    def detach(self, machine: str) -> None:
        if machine in self._attached:
            listener, worker = self._attached.pop(machine)
            listener.attached = False
            worker.stop()

    def close(self) -> None:
        workers = [worker for _, worker in self._attached.values()]
        for machine in list(self._attached):
            self.detach(machine)
        deadline = time.monotonic() + 2.0
        for worker in workers:
            worker.thread.join(deadline - time.monotonic())
