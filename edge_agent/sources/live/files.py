"""The `files` source: recordings, played as if they were happening now."""

import math
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from edge_agent.errors import StethosError
from edge_agent.signal import Block, Gap
from edge_agent.sources.live.items import Finished, Listener
from edge_agent.sources.live.settings import FilesSource
from edge_agent.sources.recordings import find_recordings, timeline

PIECE_S = 0.1
ROW_S = 1.0


class Player:
    """Keeps the recordings' spacing, but moves the first sample to the present."""

    def __init__(self, settings: FilesSource, listener: Listener) -> None:
        self._settings = settings
        self._listener = listener
        self._speed = math.inf if settings.speed == "max" else settings.speed
        self._end_s = 0.0

    def run(self, stop: threading.Event) -> None:
        began_s, began = max(time.time(), self._end_s), time.monotonic()
        for item in self._passes(began_s):
            if isinstance(item, Block):
                self._end_s = item.time_s + duration_s(item)
                stop.wait(began + (self._end_s - began_s) / self._speed - time.monotonic())
            if stop.is_set():
                return
            self._listener.deliver(item)
        self._listener.deliver(Finished())

    def _passes(self, start_s: float) -> Iterator[Block | Gap]:
        yield from self._one_pass(start_s)
        while self._settings.loop:
            yield from self._one_pass(self._end_s)

    def _one_pass(self, start_s: float) -> Iterator[Block | Gap]:
        listener = self._listener
        paths = find_recordings(self._settings.paths)
        shift_s = None
        for _, items in timeline(paths, listener.facts, remembered=listener.remembered, rows=listener.rows):
            for item in items:
                if isinstance(item, Gap):
                    yield item
                    continue
                if shift_s is None:
                    shift_s = start_s - item.time_s
                yield from self._pieces(item, item.time_s + shift_s)
        if shift_s is None:
            raise StethosError(f"{self._settings.paths[0]} holds no samples", "Point `path` at recordings")

    def _pieces(self, block: Block, time_s: float) -> Iterator[Block]:
        rate_hz = block.stream.rate_hz or 1 / ROW_S
        step = max(1, round(min(PIECE_S * self._speed * rate_hz, len(block.samples))))
        for start in range(0, len(block.samples), step):
            yield replace(block, samples=block.samples[start : start + step], time_s=time_s + start / rate_hz)


def duration_s(block: Block) -> float:
    return len(block.samples) / (block.stream.rate_hz or 1 / ROW_S)
