"""The level of a signal, for a person who sets up a sensor."""

import numpy as np

from edge_agent.dsp.moments import Moments
from edge_agent.signal import Block, Channel, Stream


class Level:
    """Over the blocks added so far."""

    def __init__(self) -> None:
        self.stream, self._moments = Stream(None, ()), Moments(0)

    @np.errstate(all="ignore")  # the pipeline judges what is not finite
    def add(self, block: Block) -> None:
        if block.stream != self.stream:
            self.stream, self._moments = block.stream, Moments(len(block.stream.channels))
        self._moments.add(block.samples)

    @property
    def samples(self) -> int:
        return self._moments.count

    @property
    def rms(self) -> list[float]:
        return [shape.rms for shape in self._moments.shapes()]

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
