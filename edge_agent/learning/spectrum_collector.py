"""Gathers the fine spectra of healthy recordings, with the monitor's own meter."""

from edge_agent.asset import Asset, Facts
from edge_agent.dsp.batching import run
from edge_agent.dsp.frontend import FrontEnd
from edge_agent.dsp.meter import Measurement, Meter
from edge_agent.dsp.physics import Physics
from edge_agent.monitor.healthy_spectra import SpectrumPoint, with_point
from edge_agent.signal import Context, Floats, Stream

# This many are taken without a pause, which is enough to show how much each line varies.
HURRIED_SPECTRA = 16


class SpectrumCollector:
    """It adds to the `points` of earlier streams."""

    def __init__(
        self, stream: Stream, front_end: FrontEnd, facts: Facts, points: list[SpectrumPoint]
    ) -> None:
        self.points = points
        self._physics = Physics(stream, Asset.of(facts))
        self._meter = Meter(front_end.channels, for_baseline=True)
        self._meter.hurry(HURRIED_SPECTRA - sum(each.count for each in points))

    def add(self, samples: Floats, span_s: float, context: Context, *, is_sound: bool) -> None:
        if not is_sound or context.rpm == 0:
            self._meter.interrupt()
        elif self._meter.wants(span_s):
            if self._meter.is_idle:
                self._physics.begin_snapshot()
            self._keep(self._meter.add(run(self._physics.measure(samples, span_s, context))))

    def end_stretch(self) -> None:
        self._keep(self._meter.end_snapshot())

    def _keep(self, measurement: Measurement | None) -> None:
        if measurement and measurement.spectrum:
            self.points = with_point(self.points, SpectrumPoint.of(measurement, measurement.spectrum))
