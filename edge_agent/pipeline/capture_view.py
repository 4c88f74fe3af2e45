"""One channel of a capture, beside its baseline and the lines that the machine's description predicts."""

from typing import NamedTuple, Self

import msgspec
import numpy as np

from edge_agent.asset import Facts
from edge_agent.dsp.bearing import labelled_lines_hz
from edge_agent.dsp.conform import gain_to_g
from edge_agent.dsp.fine_spectrum import OVERALL_COLUMNS, FineSpectrum
from edge_agent.dsp.machine_lines import main_lines_hz
from edge_agent.dsp.true_spectrum import as_true_spectrum_db
from edge_agent.monitor.healthy_spectra import NEAR_SPEED, SpectrumPoint
from edge_agent.pipeline.capture import Capture
from edge_agent.pipeline.pipeline import Pipeline
from edge_agent.pipeline.spectra import BandSpectrum, EnvelopeSpectrum
from edge_agent.signal import Channel, Floats

WAVEFORM_DIGITS = 5


class HealthySpectra(NamedTuple):
    """`channels` are the model's, in the order in which the `points` hold them."""

    points: list[SpectrumPoint]
    channels: tuple[Channel, ...]

    @classmethod
    def of(cls, pipeline: Pipeline) -> Self:
        channels = pipeline.model.manifest.front_end.channels if pipeline.model else ()
        return cls(pipeline.monitor.condition.healthy_spectra, channels)


class Spectrum(msgspec.Struct, frozen=True):
    """RMS levels on bins from 0 Hz, in dB over 1 g where the channel has a unit, and else over 1."""

    step_hz: float
    rpm: float | None
    levels_db: list[float]


class CaptureView(msgspec.Struct, frozen=True, kw_only=True):
    """It ends at `time_s`, and is not `live` if it comes from the disk. Its unit is g, if any."""

    time_s: float
    live: bool
    running: bool
    channel: Channel
    channels: list[Channel]
    spectrum: Spectrum
    baseline: Spectrum | None
    lines_hz: list[tuple[str, float]]
    envelope: EnvelopeSpectrum | None
    steady: BandSpectrum
    peak: BandSpectrum
    rate_hz: float
    waveform: list[float]


def view_of(
    capture: Capture, number: int | None, facts: Facts, healthy: HealthySpectra, *, live: bool
) -> CaptureView:
    """Of the channel with this `number`, or else of the first."""
    channels = [each.spectra.channel for each in capture.channels]
    column = next((at for at, each in enumerate(channels) if each.number == number), 0)
    own, rpm = capture.channels[column], capture.rpm
    decimals = WAVEFORM_DIGITS - int(np.ceil(np.log10(own.peak)))
    return CaptureView(
        time_s=capture.time_s,
        live=live,
        running=capture.running,
        channel=channels[column],
        channels=channels,
        spectrum=Spectrum(capture.step_hz, rpm, _listed(own.levels_db, 2)),
        baseline=_baseline(capture, column, healthy),
        lines_hz=[*main_lines_hz(facts, rpm), *labelled_lines_hz(facts.bearings, rpm).items()] if rpm else [],
        envelope=own.spectra.envelope,
        steady=own.spectra.steady,
        peak=own.spectra.peak,
        rate_hz=capture.rate_hz,
        waveform=_listed(own.samples, decimals),
    )


def _baseline(capture: Capture, column: int, healthy: HealthySpectra) -> Spectrum | None:
    """The best known of those nearest in speed, and then in load."""
    if not healthy.points or len(healthy.channels) != len(capture.channels):
        return None
    point = min(
        healthy.points,
        key=lambda each: (
            max(each.distance(capture.rpm), NEAR_SPEED),
            0.0 if each.load is None or capture.load is None else abs(each.load - capture.load),
            -each.count,
        ),
    )
    fine = FineSpectrum(point.resolution_hz, point.moments_db[0, column : column + 1, OVERALL_COLUMNS:])
    # The model's levels are in its own unit, or else as the sensor gave them.
    own, learned_unit = capture.channels[column], healthy.channels[column].unit
    unit = own.spectra.channel.unit
    gain = gain_to_g(learned_unit) if unit and learned_unit else own.sensor_scale * gain_to_g(unit)
    levels_db = as_true_spectrum_db(fine, capture.step_hz)[0] + 20 * np.log10(gain)
    return Spectrum(capture.step_hz, point.rpm, _listed(levels_db, 1))


def _listed(values: Floats, decimals: int) -> list[float]:
    listed: list[float] = values.astype(float).round(decimals).tolist()
    return listed
