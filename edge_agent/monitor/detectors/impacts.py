"""Watches for the violent impacts of a ruined bearing. It needs neither a model nor a geometry."""

import math

import numpy as np

from edge_agent.dsp.physics import Span
from edge_agent.monitor.detector import Detector, DetectorState, Finding, Observation, Setup
from edge_agent.monitor.events import Severity
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.latch import Delays

# Tones lower a signal's kurtosis, and a healthy gear mesh raises it to about 5.
VIOLENT_KURTOSIS = 10.0
# A coarse sensor that barely moves flips its last bits now and then, which has a high kurtosis too.
FEWEST_VALUES = 12
DEADBAND = 0.7
# Longer than a model takes, so that its richer finding comes first.
DELAYS = Delays(raise_after_s=25.0, clear_after_s=120.0, most_s=5.0, leak=0.2)


def find_impacts(span: Span) -> Finding | None:
    if not span.kurtoses or (kurtosis := max(span.kurtoses)) < VIOLENT_KURTOSIS:
        return None
    column = span.kurtoses.index(kurtosis)
    if len(np.unique(span.samples[:, column])) < FEWEST_VALUES:
        return None
    channel = span.stream.channels[column]
    message = (
        f"{channel_title(channel)}: violent impacts, as from a damaged bearing or gear; "
        f"the kurtosis is {kurtosis:.0f}, where smooth running gives 3"
    )
    # Kurtosis goes with a power of the impacts' height, so it must grow fourfold to count as doubled.
    signs = {"impacts": 6 + 10 * math.log10(kurtosis / VIOLENT_KURTOSIS)}
    return Finding(channel.number, None, message, {"cause": "impacts", "kurtosis": round(kurtosis, 1)}, signs)


class ImpactDetector(Detector):
    name, acquits = "impacts", False  # many faults make none

    @staticmethod
    def applies(setup: Setup) -> bool:
        return setup.settings.impact_alarm

    def __init__(self, setup: Setup, state: DetectorState) -> None:
        super().__init__(setup, state)
        self._seen: Finding | None = None
        self._since_s = 0.0

    def observe(self, observation: Observation) -> None:
        if not (span := observation.span):
            return
        self._since_s += observation.elapsed_s
        if not span.kurtoses:
            return
        before, self._seen = self._seen, find_impacts(span)
        self.past_limit = self._seen is not None
        if self._seen or observation.fresh:
            calm = not DEADBAND * VIOLENT_KURTOSIS <= max(span.kurtoses) < VIOLENT_KURTOSIS
            self.latch.observe(Severity.WARNING if self._seen else None, self._since_s, DELAYS, calm=calm)
        self._since_s, self.signs = 0.0, {}
        if before and self._seen and self.latch.severity:
            self.signs = {"impacts": min(before.signs["impacts"], self._seen.signs["impacts"])}

    def finding(self, about: str | None) -> Finding | None:
        return self._seen
