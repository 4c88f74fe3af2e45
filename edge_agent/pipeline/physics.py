"""The readings that need no model, taken span by span and shown to the monitor."""

from edge_agent.dsp.bearing import defect_frequencies_hz
from edge_agent.dsp.envelope import Envelope, envelope_spectrum
from edge_agent.dsp.velocity import shows_velocity, velocity_rms_mm_s
from edge_agent.facts import Bearing
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import Event
from edge_agent.monitor.monitor import Monitor
from edge_agent.signal import Floats, Stream

# Defect lines grow over hours, and an envelope spectrum costs more than all the rest.
ENVELOPE_EVERY_S = 4.5


class Physics:
    def __init__(self, stream: Stream, bearing: Bearing | None, monitor: Monitor) -> None:
        self.velocity_mm_s: float | None = None
        self._stream = stream
        self._bearing = bearing
        self._monitor = monitor
        self._shows_velocity = shows_velocity(stream)
        self._span: Floats | None = None
        self._velocities: list[float | None] = [None] * len(stream.channels)
        self._envelope_s: float | None = None

    def measure(self, span: Floats, rpm: float | None) -> None:
        self._span = span
        if self._shows_velocity:
            self._velocities = velocity_rms_mm_s(span, self._stream, rpm)
            self.velocity_mm_s = max((each for each in self._velocities if each is not None), default=None)

    def release_block(self) -> None:
        """The last span is a view, which would keep its whole block in memory while the machine idles."""
        self._span = None if self._span is None else self._span.copy()

    def judge(self, when: When, span_s: float, rpm: float | None) -> list[Event]:
        """The measured span's events. Its windows come first, since they tell whether the machine runs."""
        monitor, events = self._monitor, []
        # An alarm must still end after its unit has been taken out of the config.
        if self.velocity_mm_s is not None or (monitor.vibration.latch.severity and not self._shows_velocity):
            events = monitor.observe_velocity(when, span_s, self._velocities)
        if self._bearing and rpm and self._envelope_is_due(when) and (envelope := self._fresh_envelope()):
            self._envelope_s = when.time_s
            events += monitor.observe_envelope(when, span_s, envelope, rpm)
        return events

    def envelope(self) -> Envelope | None:
        """The one that the monitor judges, or else that of the last span."""
        lines = self._monitor.fault.lines
        return (
            lines.envelopes.mean if lines and not self._monitor.stopped else None
        ) or self._fresh_envelope()

    def lines_hz(self, rpm: float | None) -> dict[str, float]:
        known = defect_frequencies_hz(self._bearing, rpm) if self._bearing and rpm else {}
        return {str(defect): round(frequency_hz, 1) for defect, frequency_hz in known.items()}

    def _envelope_is_due(self, when: When) -> bool:
        recent = self._envelope_s is not None and abs(when.time_s - self._envelope_s) < ENVELOPE_EVERY_S
        return not (recent or self._monitor.stopped)

    def _fresh_envelope(self) -> Envelope | None:
        return None if self._span is None else envelope_spectrum(self._span, self._stream.rate_hz or 0.0)
