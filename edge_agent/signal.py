"""What sources hand to the pipeline: blocks of samples, the gaps between them, and trouble."""

from dataclasses import dataclass
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Unit = Literal["g", "m/s2"]

STANDARD_GRAVITY_M_S2 = 9.80665


class Channel(msgspec.Struct, frozen=True):
    """One signal. `number` counts from 1 among the source's signals, before `--channel` picks any."""

    number: int
    name: str | None = None
    unit: Unit | None = None


class Stream(msgspec.Struct, frozen=True):
    """What the samples of a block mean.

    `rate_hz` is None for the rows of a feature table, where each row stands alone.
    `full_scale` is the magnitude, after scaling, at which the converter clips; None for float data.
    """

    rate_hz: float | None
    channels: tuple[Channel, ...]
    full_scale: float | None = None


@dataclass(frozen=True, slots=True)
class Block:
    """Samples that continue the previous block, unless a `Gap` came between.

    `samples` has shape (samples, channels), with `--channel` and `--scale` applied.
    `time_s` is the Unix time of the first sample.
    """

    stream: Stream
    samples: Floats
    time_s: float
    recording: str | None = None


@dataclass(frozen=True, slots=True)
class Gap:
    """The signal breaks here: samples were lost, or a file or burst ended. No window spans a gap."""

    lost_samples: int = 0


@dataclass(frozen=True, slots=True)
class Trouble:
    """A source cannot deliver trustworthy samples. `cause` is a sentence for the sensor alarm."""

    cause: str
