"""Velocity against ISO 10816-3:2009 zones, or against the user's own limits."""

import math
from collections import deque

from edge_agent.dsp.velocity import shows_velocity
from edge_agent.monitor.detector import Detector, DetectorState, Finding, Observation, Setup
from edge_agent.monitor.events import AlarmKind, Severity
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.latch import Delays
from edge_agent.monitor.reference import Signs
from edge_agent.monitor.settings import MachineClass, limits_in_force, zone
from edge_agent.signal import Channel

# Long enough for a run-up to pass through a resonance.
DELAYS = Delays(raise_after_s=10.0, clear_after_s=30.0, most_s=4.0, leak=0.1)
DEADBAND = 0.9
# A doubling below this is of no concern to any machine.
NEGLIGIBLE_MM_S = 0.5
# Hardly a turning machine is this still. Its stop may have gone unnoticed, and must not undo the on-delay.
STILL_MM_S = 0.05


class VibrationDetector(Detector):
    name, alarm = "velocity", AlarmKind.VIBRATION

    def __init__(self, setup: Setup, state: DetectorState) -> None:
        super().__init__(setup, state)
        self._given = setup.settings.vibration
        self.limits = limits_in_force(self._given)
        self._recent: deque[tuple[float, float]] = deque(maxlen=round(DELAYS.raise_after_s))
        self._channel = Channel(0)

    def observe(self, observation: Observation) -> None:
        if not (span := observation.span):
            return
        velocity_mm_s, limits = span.velocity_mm_s, self.limits
        if velocity_mm_s is None:
            if self.latch.severity and not shows_velocity(span.stream):
                self.latch.release()
                self._recent.clear()
                self.signs = {}
            return
        self.past_limit = velocity_mm_s >= limits.warning
        if self.past_limit or (observation.fresh and (velocity_mm_s >= STILL_MM_S or self.latch.severity)):
            seen = Severity.CRITICAL if velocity_mm_s >= limits.critical else Severity.WARNING
            calm = velocity_mm_s < DEADBAND * limits.warning
            self.latch.observe(seen if self.past_limit else None, observation.elapsed_s, DELAYS, calm=calm)
            self._recent.append((velocity_mm_s, min(observation.elapsed_s, DELAYS.most_s)))
            self._channel = observation.channels[span.velocity_column]
            self.signs = self._lasting_signs()

    def finding(self, about: str | None) -> Finding | None:
        if not self._recent:
            return None
        velocity_mm_s = self._recent[-1][0]
        message = f"{channel_title(self._channel)}: velocity is {velocity_mm_s:.1f} mm/s RMS"
        evidence: dict[str, object] = {"velocity_rms_mm_s": round(velocity_mm_s, 2)}
        if velocity_mm_s >= self.limits.warning:
            critical = self.latch.severity is Severity.CRITICAL and velocity_mm_s >= self.limits.critical
            evidence["limit_mm_s"] = limit = self.limits.critical if critical else self.limits.warning
            message += f", above {limit:g} mm/s"
            if isinstance(self._given, MachineClass):
                evidence["zone"] = zone(velocity_mm_s, self._given)
                message += f" (ISO 10816-3 zone {evidence['zone']}, {self._given})"
            elif self._given is None:
                message += " (the default limit; `vibration` sets this machine's own)"
        return Finding(self._channel.number, None, message, evidence, _signs(velocity_mm_s))

    def ending(self) -> str:
        if self._recent:
            return f"Velocity is back at {self._recent[-1][0]:.1f} mm/s RMS"
        return "Velocity is no longer measured, since the unit or the rate has changed"

    def _lasting_signs(self) -> Signs:
        """The velocity that has lasted for the whole on-delay."""
        lowest_mm_s, lasted_s = math.inf, 0.0
        for velocity_mm_s, weight_s in reversed(self._recent):
            lowest_mm_s, lasted_s = min(lowest_mm_s, velocity_mm_s), lasted_s + weight_s
            if lasted_s >= DELAYS.raise_after_s:
                return _signs(lowest_mm_s)
        return {}


def _signs(velocity_mm_s: float) -> Signs:
    return {"velocity": 20 * math.log10(max(velocity_mm_s / NEGLIGIBLE_MM_S, 1.0))}
