"""The measurements that need no model, taken span by span."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from edge_agent.asset import Asset, Facts
from edge_agent.dsp.batching import Call, Steps
from edge_agent.dsp.bearing import shows_defect
from edge_agent.dsp.envelope import Envelope
from edge_agent.dsp.fourier import powers_of_spans, quick_bins
from edge_agent.dsp.impacts import lasting_kurtosis
from edge_agent.dsp.peaks import TOP_HZ
from edge_agent.dsp.speed import Speed, SpeedTracker
from edge_agent.dsp.velocity import shows_velocity, velocity_bins, velocity_rms_mm_s
from edge_agent.signal import NO_CONTEXT, Context, Floats, Stream

# Bearings fail over hours, and an envelope spectrum costs more than all the rest.
BEARING_EVERY_S = 4.5
# The true speed is looked for in each of a stretch's first spans, and then with each envelope spectrum. With
# no bearing to watch it is only shown, and looked for less often.
FIRST_SPANS, SHOWN_ONE_IN = 5, 6


class Span(NamedTuple):
    """`velocity_mm_s` is that of the worst column. `kurtoses` come only every few seconds.

    It has an `envelope` whenever the speed was looked for in it, and the `powers` of its lowest bins
    whenever its velocity was measured.
    """

    stream: Stream
    samples: Floats
    duration_s: float
    speed: Speed | None
    velocity_mm_s: float | None
    velocity_column: int
    kurtoses: list[float] | None
    envelope: Envelope | None
    context: Context
    velocities_mm_s: Sequence[float | None] = ()
    powers: Floats | None = None


def speed_tracker(rate_hz: float, facts: Facts, usual_rpms: tuple[float, ...] = ()) -> SpeedTracker:
    fits_bearing = partial(shows_defect, facts.bearings) if facts.bearings else None
    return SpeedTracker(rate_hz, facts.rpm, usual_rpms, fits_bearing)


class Physics:
    def __init__(self, stream: Stream, asset: Asset, usual_rpms: tuple[float, ...] = ()) -> None:
        self.speeds = speed_tracker(stream.rate_hz or 0.0, asset.facts, usual_rpms)
        self._stream, self._asset = stream, asset
        self._rate_hz = stream.rate_hz or 0.0
        self._shows_velocity = shows_velocity(stream)
        self._bearing_due_s, self._dues, self._spans = 0.0, 0, 0

    def begin_snapshot(self) -> None:
        self._bearing_due_s, self._dues, self._spans = 0.0, 0, 0
        self.speeds.begin_snapshot()

    def measure(
        self, samples: Floats, duration_s: float, context: Context = NO_CONTEXT, *, usable: bool = True
    ) -> Steps[Span]:
        velocity_mm_s, column, kurtoses, envelope, powers = None, 0, None, None, None
        velocities: Sequence[float | None] = ()
        speed = self.speeds.speed(context, duration_s)
        self._bearing_due_s -= duration_s
        self._spans += 1
        if usable and self._shows_velocity:
            (powers,) = yield Call(powers_of_spans, samples[None], (self._low_bins(len(samples)),))
        if usable and self._bearing_due_s <= 0 and (kurtoses := lasting_kurtosis(samples, self._rate_hz)):
            self._bearing_due_s, self._dues = BEARING_EVERY_S, self._dues + 1
        is_due = kurtoses and (
            self._asset.facts.bearings or self.speeds.is_moving or self._dues % SHOWN_ONE_IN == 0
        )
        if (
            usable
            and (is_due or self._spans <= FIRST_SPANS)
            and self._rate_hz
            and self.speeds.told_rpm(context)
        ):
            envelope, speed = self.speeds.refine(samples, context, powers), self.speeds.speed(context)
        if powers is not None:
            velocities = velocity_rms_mm_s(samples, self._stream, self._band_rpm(speed, context), powers)
            velocity_mm_s = max((each for each in velocities if each is not None), default=None)
            column = velocities.index(velocity_mm_s)
        return Span(
            self._stream,
            samples,
            duration_s,
            speed,
            velocity_mm_s,
            column,
            kurtoses,
            envelope,
            context,
            velocities,
            powers,
        )

    def _low_bins(self, samples: int) -> int:
        """Those of the velocity, and those in which tones are looked for, where they come almost free."""
        for_tones = min(int(TOP_HZ / self._rate_hz * samples), quick_bins(samples))
        return max(velocity_bins(samples, self._rate_hz), for_tones)

    def _band_rpm(self, speed: Speed | None, context: Context) -> float | None:
        """The told speed, unless the signal shows a very different one."""
        told_rpm = self._asset.rpm_in(context)
        return speed.rpm if speed and speed.confirmed and not speed.is_near(told_rpm) else told_rpm
