"""Fits a stream to a model: which of its channels to use, in what unit, and whether its rate will do."""

from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.errors import StethosError
from edge_agent.signal import STANDARD_GRAVITY_M_S2, Channel, Stream, Unit

# A rate worked out from a logger's time column can fall this far short of the nominal one.
RATE_TOLERANCE = 0.03
UNIT_M_S2 = {"g": STANDARD_GRAVITY_M_S2, "m/s2": 1.0}


def match_channels(stream: Stream, front_end: FrontEnd, *, picked_by_user: bool) -> list[int]:
    """The stream's column for each channel of the model: by name where both have names, else in order."""
    _check_rate(stream, front_end)
    have, wanted = _names(stream.channels), _names(front_end.channels)
    if have and wanted and set(wanted) <= set(have):
        return [have.index(name) for name in wanted]
    if have and wanted and not picked_by_user:
        raise StethosError(
            f"The model needs the channels {_listed(front_end.channels)}, "
            f"but the data has {_listed(stream.channels)}",
            "Pick the matching ones with --channel, in the model's order",
            "Pick the matching ones with `channel`, in the model's order",
        )
    if len(stream.channels) != len(front_end.channels):
        raise StethosError(
            f"The model needs {len(front_end.channels)} channel(s), but the data has {len(stream.channels)}",
            "Pick the channels with --channel, or make a model from recordings like this one",
            "Pick the channels with `channel`, or make a model from recordings like this one",
        )
    return list(range(len(stream.channels)))


def unit_gains(have: Stream, wanted: tuple[Channel, ...]) -> tuple[float, ...] | None:
    """What to multiply each channel by to reach the wanted unit; None when nothing changes.

    A model that knows no unit was made without the sensor's calibration, so that is taken out again.
    """
    sensor_scales = have.sensor_scales or (1.0,) * len(wanted)
    gains = [
        (UNIT_M_S2[source.unit] / UNIT_M_S2[target.unit] if target.unit else 1 / scale)
        if source.unit
        else 1.0
        for source, target, scale in zip(have.channels, wanted, sensor_scales, strict=True)
    ]
    return None if set(gains) == {1.0} else tuple(gains)


def gain_to_g(unit: Unit | None) -> float:
    return UNIT_M_S2[unit] / UNIT_M_S2["g"] if unit else 1.0


def _check_rate(stream: Stream, front_end: FrontEnd) -> None:
    if front_end.rows != (stream.rate_hz is None):
        kinds = ("table rows", "a waveform") if front_end.rows else ("a waveform", "table rows")
        raise StethosError(
            f"The model scores {kinds[0]}, but the data is {kinds[1]}", "Use a model made for this source"
        )
    if not (isinstance(front_end, SignalFrontEnd) and stream.rate_hz):
        return
    if stream.rate_hz < front_end.rate_hz * (1 - RATE_TOLERANCE):
        raise StethosError(
            f"The data's rate of {stream.rate_hz:g} Hz is too low for a model made at "
            f"{front_end.rate_hz:g} Hz, whose upper bands would be empty",
            f"Record at {front_end.rate_hz:g} Hz or more, or learn with --model-rate {stream.rate_hz:g}",
        )


def _names(channels: tuple[Channel, ...]) -> list[str] | None:
    names = [channel.name.casefold() for channel in channels if channel.name]
    return names if len(set(names)) == len(channels) else None


def _listed(channels: tuple[Channel, ...]) -> str:
    return ", ".join(str(channel.name) for channel in channels[:12]) + (", ..." if channels[12:] else "")
