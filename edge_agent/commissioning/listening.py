"""Listens to sensors as the agent would, without touching its state."""

import contextlib
import math
import queue
import threading
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from msgspec.structs import replace

from edge_agent.config import MqttSettings
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.publish.link import Link
from edge_agent.signal import Block, Channel, Stream
from edge_agent.sources.live.hub import SourceHub
from edge_agent.sources.live.items import Item
from edge_agent.sources.live.settings import SourceSettings

WAITING_FILE_ITEMS = 16
POLL_S = 0.2


class Heard(NamedTuple):
    machine: str
    item: Item


class Ear:
    """A context manager. It connects to `broker`, if given, under a client id of its own."""

    def __init__(self, broker: MqttSettings | None = None) -> None:
        self._broker = broker
        self._heard: queue.SimpleQueue[Heard] = queue.SimpleQueue()
        self._closing = threading.Event()
        self._undo = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self.link = Link(as_a_guest(self._broker or MqttSettings()))
        if self._broker:
            self._undo.enter_context(self.link)
        self._hub = SourceHub(subscribe=self.link.subscribe, is_read=lambda _machine, _key: False)
        self._undo.callback(self._hub.close)
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._undo.close()

    def listen(
        self,
        machine: str,
        source: SourceSettings,
        facts: Facts,
        *,
        remembered: Facts = NOT_TOLD,
        rows: bool | None = None,
    ) -> None:
        def deliver(item: Item) -> None:
            while (
                not source.live and self._heard.qsize() > WAITING_FILE_ITEMS and not self._closing.wait(0.01)
            ):
                pass
            self._heard.put(Heard(machine, item))

        self._hub.attach(machine, source, facts, deliver, remembered=remembered, rows=rows)

    def leave(self, machine: str) -> None:
        self._hub.detach(machine)

    def __iter__(self) -> Iterator[Heard | None]:
        """Never ends. None comes whenever a moment passes in silence."""
        while True:
            try:
                yield self._heard.get(timeout=POLL_S)
            except queue.Empty:
                yield None


def as_a_guest(broker: MqttSettings) -> MqttSettings:
    """A second connection under a running agent's client id would throw the agent off the broker."""
    return replace(broker, client_id=None)


class Level:
    """The RMS about the mean of each channel, over the blocks added so far."""

    def __init__(self) -> None:
        self.stream = Stream(None, ())
        self.samples = 0

    def add(self, block: Block) -> None:
        if block.stream != self.stream:
            self.stream, self.samples = block.stream, 0
            self._sums = np.zeros((2, len(block.stream.channels)))
        with np.errstate(invalid="ignore"):
            values = block.samples.astype(np.float64)
            self._sums += values.sum(axis=0), np.square(values).sum(axis=0)
        self.samples += len(values)

    @property
    def seconds(self) -> float:
        return self.samples / (self.stream.rate_hz or 1.0)

    @property
    def rms(self) -> list[float]:
        means, squares = (self._sums / self.samples).tolist()
        return [math.sqrt(max(square - mean**2, 0.0)) for mean, square in zip(means, squares, strict=True)]

    def __str__(self) -> str:
        stream = self.stream
        if stream.rate_hz is None:
            return f"{self.samples} row(s) of {len(stream.channels)} values"
        levels = [
            f"{short_name(channel)} {rms:.3g} {channel.unit or ''}".strip()
            for channel, rms in zip(stream.channels, self.rms, strict=True)
        ]
        return f"{stream.rate_hz:g} Hz, RMS of {', '.join(levels[:8])}{', ...' * (len(levels) > 8)}"


def short_name(channel: Channel) -> str:
    return channel.name or f"channel {channel.number}"
