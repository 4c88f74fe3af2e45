"""The few settings that shape a machine's alarms."""

import bisect
from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from edge_agent.asset import Positive


class Sensitivity(StrEnum):
    LOW = "low"
    NORMAL = "normal"
    HIGH = "high"

    @property
    def factor(self) -> float:
        """What every limit of the fault alarm is multiplied by."""
        return {Sensitivity.LOW: 1.5, Sensitivity.NORMAL: 1.0, Sensitivity.HIGH: 0.75}[self]


class MachineClass(StrEnum):
    """The groups of ISO 10816-3:2009: medium is 15 to 300 kW, large is above that."""

    MEDIUM_RIGID = "medium-rigid"
    MEDIUM_FLEXIBLE = "medium-flexible"
    LARGE_RIGID = "large-rigid"
    LARGE_FLEXIBLE = "large-flexible"


class VelocityLimits(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The user's own limits on velocity RMS, in mm/s."""

    warning: Positive
    critical: Positive

    def __post_init__(self) -> None:
        if self.critical < self.warning:
            raise ValueError("the critical limit must not be below the warning limit")


ZONE_BOUNDARIES_MM_S = {
    MachineClass.MEDIUM_RIGID: (1.4, 2.8, 4.5),
    MachineClass.MEDIUM_FLEXIBLE: (2.3, 4.5, 7.1),
    MachineClass.LARGE_RIGID: (2.3, 4.5, 7.1),
    MachineClass.LARGE_FLEXIBLE: (3.5, 7.1, 11.0),
}
# The limits of two of the four classes, and the middle ones.
DEFAULT_LIMITS = VelocityLimits(warning=4.5, critical=7.1)
Limits = MachineClass | VelocityLimits | None


def zone(velocity_mm_s: float, machine_class: MachineClass) -> str:
    return "ABCD"[bisect.bisect(ZONE_BOUNDARIES_MM_S[machine_class], velocity_mm_s)]


def limits_in_force(limits: Limits) -> VelocityLimits:
    """A warning in zone C, and critical in zone D."""
    if isinstance(limits, MachineClass):
        return VelocityLimits(*ZONE_BOUNDARIES_MM_S[limits][1:])
    return limits or DEFAULT_LIMITS


SensitivitySetting = Annotated[
    Sensitivity, Meta(description="How small a change from the baseline raises the fault alarm")
]
VibrationSetting = Annotated[
    Limits,
    Meta(description="An ISO 10816-3 machine class, or {warning, critical} in mm/s"),
]
ImpactAlarmSetting = Annotated[
    bool, Meta(description="Alarm on violent impacts. Switch it off for a machine that hammers by design")
]


class AlarmSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sensitivity: SensitivitySetting = Sensitivity.NORMAL
    vibration: VibrationSetting = None
    impact_alarm: ImpactAlarmSetting = True
