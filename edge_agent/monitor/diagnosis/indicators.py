"""The figures that an analyst follows, for each channel. Each name ends in its unit."""

import math
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from msgspec import Meta

from edge_agent.asset import Facts
from edge_agent.dsp.bearing import defect_places, heights_db
from edge_agent.dsp.conform import UNIT_M_S2, gain_to_g
from edge_agent.dsp.machine_lines import Family
from edge_agent.dsp.meter import Measurement
from edge_agent.monitor.diagnosis.comparison import LineComparison
from edge_agent.signal import Channel

VELOCITY, ACCELERATION, LEVEL, KURTOSIS = "velocity_mm_s", "acceleration_g", "level_db", "kurtosis"


class Indicators(msgspec.Struct, frozen=True):
    """One measurement. What the sensor cannot show is left out."""

    rpm: float | None
    channels: Annotated[dict[int, dict[str, float]], Meta(description="By channel number, then by name")]


class FamilyLevel(NamedTuple):
    """Some lines of one channel, taken together. It is in mm/s RMS where that can be known, else in dB."""

    name: str
    now: float
    usual: float | None
    rise_db: float | None


def family_level(
    seen: LineComparison, family: Family, column: int, channel: Channel, lines: np.ndarray
) -> FamilyLevel:
    weights = np.ones(lines.sum())
    if channel.unit:
        weights = (1000 * UNIT_M_S2[channel.unit] / (2 * np.pi * seen.frequencies_hz[lines])) ** 2
    now, usual = (float(10 ** (each[column, lines] / 10) @ weights) for each in (seen.now_db, seen.usual_db))
    shown = math.sqrt if channel.unit else _decibels
    name = f"{family}_{'mm_s' if channel.unit else 'db'}"
    if not (seen.expected and usual > 0):
        return FamilyLevel(name, shown(now), None, None)
    return FamilyLevel(name, shown(now), shown(usual), _decibels(now / usual))


def family_levels(seen: LineComparison, channels: tuple[Channel, ...]) -> list[dict[Family, FamilyLevel]]:
    shown = {
        family: lines for family in Family if family is not Family.HUM and (lines := seen.of(family)).any()
    }
    return [
        {family: family_level(seen, family, column, channel, lines) for family, lines in shown.items()}
        for column, channel in enumerate(channels)
    ]


def indicators_of(
    measurement: Measurement, levels: list[dict[Family, FamilyLevel]], facts: Facts
) -> Indicators:
    channels = {}
    for column, channel in enumerate(measurement.channels):
        rms = float(measurement.rms[column])
        values = {
            VELOCITY: measurement.velocities_mm_s[column],
            ACCELERATION: rms * gain_to_g(channel.unit) if channel.unit else None,
            LEVEL: None if channel.unit else _decibels(rms**2),
            KURTOSIS: measurement.kurtoses[column] if measurement.kurtoses else None,
            **{each.name: each.now for each in (levels[column].values() if levels else ())},
            **_defect_heights_db(measurement, column, facts),
        }
        channels[channel.number] = {
            name: rounded(each) for name, each in values.items() if each is not None and math.isfinite(each)
        }
    return Indicators(round(measurement.speed.rpm, 1) if measurement.speed else None, channels)


def rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")


def _defect_heights_db(measurement: Measurement, column: int, facts: Facts) -> dict[str, float]:
    """Over the envelope spectrum's floor. Of several bearings, the highest counts."""
    if not (facts.bearings and measurement.envelope and measurement.speed):
        return {}
    places = defect_places(facts.bearings, measurement.speed.rpm)
    heights = heights_db(measurement.envelope, column, [each.frequency_hz for each in places])
    return {f"{place.defect}_db": height for height, place in sorted(zip(heights, places, strict=True))}


def _decibels(power: float) -> float:
    return 10 * math.log10(max(power, 1e-30))
