"""Starts and stops the sources of all machines. Machines with equal source settings share one sensor."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.signal import Trouble
from edge_agent.sources.live.files import Player
from edge_agent.sources.live.folder import FolderWatcher
from edge_agent.sources.live.iio import read_iio
from edge_agent.sources.live.items import Deliver, Listener
from edge_agent.sources.live.messages import Subscriber
from edge_agent.sources.live.microphone import Microphone
from edge_agent.sources.live.settings import (
    CommandSource,
    FilesSource,
    FolderSource,
    IioSource,
    MicrophoneSource,
    MqttSource,
    SerialSource,
    SourceSettings,
    UdpSource,
)
from edge_agent.sources.live.streams import read_command, read_serial, read_udp
from edge_agent.sources.live.tap import Outlet, Tap
from edge_agent.sources.live.turns import Turns
from edge_agent.sources.live.worker import Worker

CLOSING_S = 2.0

Release = Callable[[], None]
Subscribe = Callable[[str, Callable[[bytes, bool], None]], Release]
Attempt = Callable[[threading.Event], None]


@dataclass(frozen=True, slots=True)
class _Sensor:
    outlet: Outlet
    release: Release


class SourceHub:
    """Call it from one thread. No call waits for a device.

    `subscribe(topic, callback(payload, retained))` returns the function that unsubscribes.
    `is_read(machine, key)` says whether the key of a `FileRead` has been stored.
    """

    def __init__(self, *, subscribe: Subscribe, is_read: Callable[[str, str], bool]) -> None:
        self._subscribe = subscribe
        self._is_read = is_read
        self._machines: dict[str, tuple[Listener, Release]] = {}
        self._sensors: dict[SourceSettings, _Sensor] = {}
        self._ending: list[Worker] = []
        self._turns = Turns()

    def attach(
        self,
        machine: str,
        settings: SourceSettings,
        facts: Facts,
        deliver: Deliver,
        *,
        remembered: Facts = NOT_TOLD,
        rows: bool | None = None,
    ) -> None:
        """Start delivering, on any thread. For a live source, `deliver` must not block."""
        self.detach(machine)
        listener = Listener(deliver, facts, remembered, rows)
        if isinstance(settings, FilesSource):
            release = self._start("Playback", Player(settings, listener, self._turns).run, listener.deliver)
        elif isinstance(settings, FolderSource):
            watcher = FolderWatcher(settings.path, listener, partial(self._is_read, machine), self._turns)
            release = self._start(f"Watching {settings.path}", watcher.run, listener.deliver)
        else:
            release = self._share(settings, Tap(settings, listener))
        self._machines[machine] = listener, release

    def detach(self, machine: str) -> None:
        if machine in self._machines:
            listener, release = self._machines.pop(machine)
            listener.attached = False
            release()

    def close(self) -> None:
        for machine in list(self._machines):
            self.detach(machine)
        deadline_s = time.monotonic() + CLOSING_S
        for worker in self._ending:
            worker.thread.join(deadline_s - time.monotonic())

    def _share(self, settings: SourceSettings, tap: Tap) -> Release:
        outlet = self._sensors[settings].outlet if settings in self._sensors else Outlet()
        outlet.taps += (tap,)
        if settings not in self._sensors:
            self._sensors[settings] = _Sensor(outlet, self._open(settings, outlet))

        def release() -> None:
            outlet.taps = tuple(other for other in outlet.taps if other is not tap)
            if not outlet.taps:
                self._sensors.pop(settings).release()

        return release

    def _open(self, settings: SourceSettings, outlet: Outlet) -> Release:
        attempt: Attempt
        match settings:
            case MqttSource():
                return self._subscribe(settings.topic, Subscriber(settings, outlet).receive)
            case MicrophoneSource():
                attempt = Microphone(settings, outlet).run
            case SerialSource():
                attempt = partial(read_serial, settings, outlet)
            case UdpSource():
                attempt = partial(read_udp, settings, outlet)
            case CommandSource():
                attempt = partial(read_command, settings, outlet)
            case IioSource():
                attempt = partial(read_iio, settings, outlet)
        return self._start(f"The {settings.__struct_config__.tag} source", attempt, outlet.trouble)

    def _start(self, name: str, attempt: Attempt, report: Callable[[Trouble], None]) -> Release:
        self._ending = [worker for worker in self._ending if worker.thread.is_alive()]
        worker = Worker(name, attempt, report, after=self._ending)

        def release() -> None:
            worker.stop()
            self._ending.append(worker)

        return release
