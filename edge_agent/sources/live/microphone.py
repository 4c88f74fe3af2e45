"""The `microphone` source. Each device is read by a child process, which is killed if its driver hangs."""

import sys
import threading
import time
from collections.abc import Iterator

import msgspec

from edge_agent.errors import StethosError
from edge_agent.signal import Floats, Gap
from edge_agent.sources.live import capture
from edge_agent.sources.live.child import Child
from edge_agent.sources.live.pump import POLL_S, EndOfStream, pump, readable
from edge_agent.sources.live.settings import MicrophoneSource
from edge_agent.sources.live.tap import Layout, Outlet
from edge_agent.sources.live.wire import BinaryDecoder, SampleFormat
from edge_agent.sources.live.worker import as_error

CAPTURE = [sys.executable, "-P", capture.__file__]
OPENING_S = 15.0


class AudioInput(msgspec.Struct, frozen=True):
    """`channels` is None for a sound server or plugin, which does not tell."""

    name: str
    channels: int | None


class _Opened(msgspec.Struct, frozen=True):
    name: str
    plugin: bool
    channels: int
    rate_hz: float
    frames: int


class _Reopen(Exception):  # noqa: N818 - a request, not an error
    """The machines now need something else of the device."""


def audio_inputs() -> list[AudioInput]:
    with Child(CAPTURE) as child:
        return msgspec.json.decode(_first_line(child, threading.Event()), type=list[AudioInput])


class Microphone:
    def __init__(self, settings: MicrophoneSource, outlet: Outlet) -> None:
        self._name = settings.device
        self._outlet = outlet

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            channels, rate_hz = _needs(self._outlet)
            with Child([*CAPTURE, self._name, str(channels), str(rate_hz)]) as child:
                opened = msgspec.json.decode(_first_line(child, stop), type=_Opened)
                # From now on a few words of the name can no longer come to mean another device.
                self._name = opened.name if "(hw:" not in self._name else self._name
                decoder = _AudioDecoder(opened, rate_hz, self._outlet)
                try:
                    pump(f"Audio input {self._name!r}", child.output.fileno(), decoder, self._outlet, stop)
                except EndOfStream:
                    raise _failure(child) from None
                except _Reopen:
                    self._outlet.gap(Gap())


class _AudioDecoder(BinaryDecoder):
    def __init__(self, opened: _Opened, asked_hz: float, outlet: Outlet) -> None:
        super().__init__(SampleFormat("float32", opened.channels), b"", opened.frames, counter_bits=32)
        # A sound server makes up as many channels as it is asked for; only the first is surely real.
        self.layout = Layout(self.layout.signals, opened.rate_hz, 1.0, (1,) if opened.plugin else None)
        self._opened = opened
        self._asked_hz = asked_hz
        self._outlet = outlet

    def decode(self, data: bytes) -> Iterator[Floats | Gap]:
        channels, rate_hz = _needs(self._outlet)
        if (self._opened.plugin and channels > self._opened.channels) or rate_hz not in (0, self._asked_hz):
            raise _Reopen
        return super().decode(data)


def _needs(outlet: Outlet) -> tuple[int, float]:
    """The highest channel that a machine uses, and the rate that one asks for, else 0."""
    picks = [
        pick
        for tap in outlet.taps
        for pick in tap.listener.facts.channel or tap.listener.remembered.channel or ()
    ]
    highest = max((pick for pick in picks if isinstance(pick, int)), default=1)
    return min(max(highest, 1), capture.PLUGIN_CHANNELS), outlet.rate_hz or 0.0


def _first_line(child: Child, stop: threading.Event) -> bytes:
    deadline_s = time.monotonic() + OPENING_S
    while not readable(child.output.fileno(), POLL_S):
        if stop.is_set() or time.monotonic() > deadline_s:
            raise StethosError(
                "The audio driver does not answer", "Restart the sound server, or replug the device"
            )
    if line := child.output.readline():
        return line
    raise _failure(child)


def _failure(child: Child) -> StethosError:
    return as_error(child.last_words() or f"Audio capture ended with status {child.status()}")
