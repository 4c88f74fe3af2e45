"""The measurements that need no model, taken span by span."""

from typing import NamedTuple

from edge_agent.dsp.envelope import Envelope, envelope_spectrum
from edge_agent.dsp.impacts import lasting_kurtosis
from edge_agent.dsp.velocity import shows_velocity, velocity_rms_mm_s
from edge_agent.signal import NO_CONTEXT, Context, Floats, Stream

# Bearings fail over hours, and an envelope spectrum costs more than all the rest.
BEARING_EVERY_S = 4.5


class Span(NamedTuple):
    """`velocity_mm_s` is that of the worst column. `kurtoses` and `envelope` come only every few seconds."""

    stream: Stream
    samples: Floats
    duration_s: float
    rpm: float | None
    velocity_mm_s: float | None
    velocity_column: int
    kurtoses: list[float] | None
    envelope: Envelope | None
    context: Context


class Physics:
    def __init__(self, stream: Stream, *, with_envelope: bool) -> None:
        self._stream = stream
        self._rate_hz = stream.rate_hz or 0.0
        self._with_envelope = with_envelope
        self._shows_velocity = shows_velocity(stream)
        self._bearing_due_s = 0.0

    def begin_snapshot(self) -> None:
        self._bearing_due_s = 0.0

    def measure(
        self,
        samples: Floats,
        duration_s: float,
        rpm: float | None,
        context: Context = NO_CONTEXT,
        *,
        usable: bool = True,
    ) -> Span:
        velocity_mm_s, column, kurtoses, envelope = None, 0, None, None
        if usable and self._shows_velocity:
            velocities = velocity_rms_mm_s(samples, self._stream, rpm)
            velocity_mm_s = max((each for each in velocities if each is not None), default=None)
            column = velocities.index(velocity_mm_s)
        self._bearing_due_s -= duration_s
        if usable and self._bearing_due_s <= 0 and (kurtoses := lasting_kurtosis(samples, self._rate_hz)):
            self._bearing_due_s = BEARING_EVERY_S
            if self._with_envelope and rpm:
                envelope = envelope_spectrum(samples, self._rate_hz)
        return Span(
            self._stream, samples, duration_s, rpm, velocity_mm_s, column, kurtoses, envelope, context
        )
