"""The few settings that shape a machine's alarms."""

from enum import StrEnum
from typing import Annotated

import msgspec
from msgspec import Meta

from edge_agent.facts import Positive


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


SensitivitySetting = Annotated[
    Sensitivity, Meta(description="How small a change from the baseline raises the fault alarm")
]
VibrationSetting = Annotated[
    MachineClass | VelocityLimits | None,
    Meta(description="An ISO 10816-3 machine class, or {warning, critical} in mm/s"),
]
ImpactAlarmSetting = Annotated[
    bool, Meta(description="Alarm on violent impacts. Switch it off for a machine that hammers by design")
]


class AlarmSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    sensitivity: SensitivitySetting = Sensitivity.NORMAL
    vibration: VibrationSetting = None
    impact_alarm: ImpactAlarmSetting = True
