"""What every detector is shown, and what it answers. No detector knows of another."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

from edge_agent.dsp.physics import Span
from edge_agent.dsp.tones import has_moving_tone
from edge_agent.monitor.latch import Latch
from edge_agent.monitor.reference import Verdict
from edge_agent.signal import Channel

# The size of each thing that a detector sees, in dB, such that 0 is nothing and 6 is twice as much.
Signs = Mapping[str, float]


@dataclass
class Observation:
    """A span of a running machine. Detectors that need a model get each window's `verdict` with its span.

    `elapsed_s` is the time since the last of its kind. Data that is not `fresh` has come before: it may count
    toward raising an alarm, but never toward clearing one.
    """

    channels: tuple[Channel, ...]
    span: Span | None
    verdict: Verdict | None
    elapsed_s: float
    fresh: bool

    @property
    def may_be_sound(self) -> bool:
        return not all(channel.unit for channel in self.channels)

    @cached_property
    def has_siren(self) -> bool:
        span = self.span
        return bool(span and self.may_be_sound and has_moving_tone(span.samples, span.stream.rate_hz or 0.0))


class Finding(NamedTuple):
    """What a detector sees at this moment."""

    channel: int | None
    diagnosis: str | None
    message: str
    evidence: dict[str, Any]
    signs: Signs


class Detector(Protocol):
    """Its `latch` holds its alarm up. `signs` are those that have lasted, and are cheap to ask for."""

    latch: Latch

    @property
    def signs(self) -> Signs: ...

    def observe(self, observation: Observation) -> None: ...

    def finding(self, about: str | None) -> Finding | None:
        """Whether or not it has lasted. It is asked for only when there is news, perhaps `about` one sign."""
