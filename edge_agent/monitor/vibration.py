"""Velocity against ISO 10816-3:2009 zones, or against the user's own limits."""

import bisect

from edge_agent.monitor.alarm import Finding
from edge_agent.monitor.events import Severity
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.latch import Delays, Latch
from edge_agent.monitor.settings import MachineClass, VelocityLimits
from edge_agent.signal import Channel

ZONE_BOUNDARIES_MM_S = {
    MachineClass.MEDIUM_RIGID: (1.4, 2.8, 4.5),
    MachineClass.MEDIUM_FLEXIBLE: (2.3, 4.5, 7.1),
    MachineClass.LARGE_RIGID: (2.3, 4.5, 7.1),
    MachineClass.LARGE_FLEXIBLE: (3.5, 7.1, 11.0),
}
# With no class given, only what is too much for every class raises the alarm.
MOST_LENIENT = MachineClass.LARGE_FLEXIBLE
# Long enough for a run-up to pass through a resonance.
DELAYS = Delays(raise_after_s=10.0, clear_after_s=30.0, most_s=4.0)
DEADBAND = 0.9

Limits = MachineClass | VelocityLimits | None


def zone(velocity_mm_s: float, machine_class: MachineClass) -> str:
    return "ABCD"[bisect.bisect(ZONE_BOUNDARIES_MM_S[machine_class], velocity_mm_s)]


def limits_in_force(limits: Limits) -> VelocityLimits:
    """A warning in zone C, and critical in zone D."""
    if isinstance(limits, VelocityLimits):
        return limits
    return VelocityLimits(*ZONE_BOUNDARIES_MM_S[limits or MOST_LENIENT][1:])


class VibrationJudge:
    def __init__(self, limits: Limits, latch: Latch) -> None:
        self.latch = latch
        self.limits = limits_in_force(limits)
        self._given = limits

    def observe(self, velocity_mm_s: float, elapsed_s: float) -> None:
        seen = Severity.WARNING if velocity_mm_s >= self.limits.warning else None
        if velocity_mm_s >= self.limits.critical:
            seen = Severity.CRITICAL
        self.latch.observe(seen, elapsed_s, DELAYS, calm=velocity_mm_s < DEADBAND * self.limits.warning)

    def finding(self, severity: Severity, velocity_mm_s: float, channel: Channel) -> Finding:
        limit = self.limits.critical if severity is Severity.CRITICAL else self.limits.warning
        message = f"{channel_title(channel)}: velocity is {velocity_mm_s:.1f} mm/s RMS, above {limit:g} mm/s"
        evidence: dict[str, object] = {"velocity_rms_mm_s": round(velocity_mm_s, 2), "limit_mm_s": limit}
        if isinstance(self._given, MachineClass):
            evidence["zone"] = zone(velocity_mm_s, self._given)
            message += f" (ISO 10816-3 zone {evidence['zone']}, {self._given})"
        elif self._given is None:
            message += " (the most lenient limit of ISO 10816-3)"
        return Finding(severity, channel.number, None, message, evidence)
