"""A bundle's manifest: everything about a model that is not in its ONNX file."""

import msgspec

from edge_agent.asset import Facts
from edge_agent.dsp.frontend import FrontEnd
from edge_agent.monitor.reference import SCORE_LIMIT

FORMAT_VERSION = 1


class SelfTest(msgspec.Struct, frozen=True):
    """What this install must reproduce: the features of a test signal, and the score of a test window."""

    signal_features: list[float]
    window: list[float]
    score: float


class Rehearsal(msgspec.Struct, frozen=True):
    """Healthy data that the model had not seen, replayed through the monitor."""

    false_alarms: int
    hours: float
    most_per_hour: float  # the 95% upper bound on the false-alarm rate

    def __str__(self) -> str:
        seconds = self.hours * 3600
        watched = (
            f"{self.hours:.1f} h"
            if seconds >= 3600
            else f"{seconds / 60:.0f} min"
            if seconds >= 120
            else f"{seconds:.0f} s"
        )
        bound = f"{self.most_per_hour:,.0f}" if self.most_per_hour >= 100 else f"{self.most_per_hour:.3g}"
        return (
            f"{self.false_alarms} false alarm(s) in {watched} of held-out healthy data; "
            f"that much data bounds the rate below {bound} an hour (95%)"
        )


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    """`score_limit` is written for other readers of the graph. Every score is calibrated to it."""

    format_version: int = FORMAT_VERSION
    method: str
    front_end: FrontEnd
    facts: Facts
    faults: tuple[str, ...]
    score_limit: float = SCORE_LIMIT
    sha256: str
    self_test: SelfTest
    rehearsal: Rehearsal | None = None
