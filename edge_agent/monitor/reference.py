"""What a model tells the monitor: once, what healthy looks like; then, for each window, how it differs."""

from typing import NamedTuple

import msgspec

from edge_agent.signal import Floats

NORMAL = "normal"
STOPPED = "stopped"
UNKNOWN = "unknown"
SCORE_LIMIT = 1.0


class Mode(msgspec.Struct, frozen=True):
    """An operating mode. `headroom` is how far each feature's 95th percentile lies above `centre`."""

    windows: int
    stopped: bool
    centre: list[float]
    headroom: list[float]


class EnvelopeBaseline(msgspec.Struct, frozen=True):
    """The healthy envelope spectrum of each channel."""

    step_hz: float
    levels_db: list[list[float]]


class Reference(msgspec.Struct, frozen=True):
    """The frozen baseline. Nothing that the monitor sees ever changes it."""

    modes: list[Mode]
    running_levels_db: list[float]
    envelope: EnvelopeBaseline | None


class Verdict(NamedTuple):
    """A model's view of one window.

    `score` is 1 at the limit of healthy. `mode` is the nearest operating mode, and `residual` each feature's
    distance from it: in dB, or in standard deviations for a table. `deviation` is the residual in units of
    healthy variation, such that a group of features is at its limit when its norm is 1.
    """

    score: float
    label: str
    mode: int
    residual: Floats
    deviation: Floats
