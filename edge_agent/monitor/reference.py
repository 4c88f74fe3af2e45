"""What a model tells the monitor: once, what healthy looks like; then, for each window, how it differs."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import msgspec
import numpy as np

from edge_agent.dsp.envelope import Envelope, EnvelopeMean
from edge_agent.dsp.frontend import FrontEnd
from edge_agent.signal import Floats

NORMAL = "normal"
STOPPED = "stopped"
UNKNOWN = "unknown"
UNJUDGED = "unjudged"
SCORE_LIMIT = 1.0

# The size of each thing that a detector sees, in dB, such that 0 is nothing and 6 is twice as much.
Signs = Mapping[str, float]


class Mode(msgspec.Struct, frozen=True):
    """An operating mode. `headroom` is how far each feature's 95th percentile lies above `centre`."""

    windows: int
    stopped: bool
    centre: list[float]
    headroom: list[float]


class EnvelopeBaseline(msgspec.Struct, frozen=True):
    """The healthy envelope spectrum. It is packed, as thousands of Python floats would outweigh the model."""

    step_hz: float
    channels: int
    float16_db: bytes

    @classmethod
    def of(cls, healthy: EnvelopeMean) -> Self | None:
        if (mean := healthy.mean) is None:
            return None
        return cls(mean.step_hz, len(mean.power), (10 * np.log10(mean.power)).astype("<f2").tobytes())

    def unpacked(self) -> Envelope:
        """The whitened spectrum is not kept, so the plain one stands in."""
        power = np.power(np.float32(10), self.levels_db / 10)
        return Envelope(self.step_hz, power, power)

    @property
    def levels_db(self) -> Floats:
        """(channels, bins)."""
        return np.frombuffer(self.float16_db, "<f2").reshape(self.channels, -1).astype(np.float32)


class Reference(msgspec.Struct, frozen=True):
    """The frozen baseline. Nothing that the monitor sees ever changes it."""

    modes: list[Mode]
    running_levels_db: list[float]
    envelope: EnvelopeBaseline | None


class ModelInfo(NamedTuple):
    """What the monitor needs of a model."""

    sha256: str
    front_end: FrontEnd
    reference: Reference


class Verdict(NamedTuple):
    """A model's view of one window.

    `score` is 1 at the limit of healthy. `mode` is the nearest operating mode, and `residual` each feature's
    distance from it: in dB, or in standard deviations for a table. `deviation` is the residual in units of
    healthy variation, such that a group of features is at its limit when its norm is 1. Its `label` is
    `stopped` only for a learned stop; the monitor decides whether the machine runs.
    """

    score: float
    label: str
    mode: int
    residual: Floats
    deviation: Floats
