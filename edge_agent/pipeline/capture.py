"""A few seconds of one machine's signal, as the spectra and the waveform that an analyst looks at.

Where the unit is known, levels are in dB over 1 g RMS. Otherwise they are over an RMS of 1.
"""

import zlib
from typing import NamedTuple, Self

import msgspec
import numpy as np

from edge_agent.dsp.conform import gain_to_g
from edge_agent.dsp.frontend import MIN_SLICE_SAMPLES
from edge_agent.dsp.true_spectrum import true_spectrum_db
from edge_agent.pipeline.pipeline import Pipeline
from edge_agent.pipeline.spectra import ChannelSpectra
from edge_agent.signal import Floats, Stream

FORMAT_VERSION = 1
CAPTURE_S = 4.0
MOST_WAVEFORM_SAMPLES = 16_384
STEPS_PER_DB = 100
FULL_SCALE = 32_767


class Excerpt(NamedTuple):
    """What the scoring loop hands over, so that the work can be done on another thread."""

    stream: Stream
    pieces: list[Floats]
    time_s: float
    rpm: float | None
    load: float | None
    running: bool
    spectra: list[ChannelSpectra]
    with_waveform: bool

    @classmethod
    def of(
        cls, pipeline: Pipeline, stream: Stream, pieces: list[Floats], time_s: float, *, with_waveform: bool
    ) -> Self | None:
        """None unless the pipeline hears its machine."""
        if not (pipeline.hears_well and (spectra := pipeline.spectra())):
            return None
        runs = pipeline.monitor.runs
        rpm, load = pipeline.rpm if runs else None, pipeline.context.load
        return cls(stream, pieces, time_s, rpm, load, runs, spectra, with_waveform)


class ChannelCapture(msgspec.Struct, frozen=True):
    """Both arrays are 16-bit. The waveform's full scale is its `peak`, and it is empty if it may be sound.

    `sensor_scale` is what the sensor's own calibration has multiplied its samples by.
    """

    spectra: ChannelSpectra
    levels: bytes
    waveform: bytes
    peak: float
    sensor_scale: float

    @property
    def levels_db(self) -> Floats:
        return unpacked_db(self.levels)

    @property
    def samples(self) -> Floats:
        return np.asarray(np.frombuffer(self.waveform, "<i2") * np.float32(self.peak / FULL_SCALE))


class Capture(msgspec.Struct, frozen=True):
    """It ends at `time_s`, and its bins lie `step_hz` apart."""

    time_s: float
    rate_hz: float
    step_hz: float
    rpm: float | None
    load: float | None
    running: bool
    channels: list[ChannelCapture]
    format_version: int = FORMAT_VERSION

    @classmethod
    def of(cls, excerpt: Excerpt) -> Self | None:
        """None if too little of the excerpt is numbers."""
        stream, pieces, time_s, rpm, load, running, spectra, with_waveform = excerpt
        rate_hz, numbers = stream.rate_hz or 0.0, [each.number for each in stream.channels]
        columns = [numbers.index(each.channel.number) for each in spectra]
        samples = np.concatenate(pieces)[-round(CAPTURE_S * rate_hz) :, columns]
        samples = samples[np.flatnonzero(~np.isfinite(samples).all(axis=1)).max(initial=-1) + 1 :]
        if len(samples) < MIN_SLICE_SAMPLES:
            return None
        samples *= np.array([gain_to_g(stream.channels[each].unit) for each in columns], np.float32)
        waveforms = samples[-MOST_WAVEFORM_SAMPLES:] if with_waveform else samples[:0]
        scales = stream.of_columns(columns).sensor_scales or (1.0,) * len(columns)
        parts = zip(spectra, true_spectrum_db(samples, rate_hz), waveforms.T, scales, strict=True)
        channels = [
            ChannelCapture(own, packed_db(levels), *_packed(wave), scale)
            for own, levels, wave, scale in parts
        ]
        return cls(time_s, rate_hz, rate_hz / len(samples), rpm, load, running, channels)

    def stored(self) -> bytes:
        return compressed(self)

    @classmethod
    def from_stored(cls, stored: bytes) -> Self | None:
        """None if it is damaged."""
        try:
            return decompressed(cls, stored)
        except ValueError:
            return None


def compressed(value: msgspec.Struct) -> bytes:
    """Which also gives it a checksum."""
    return zlib.compress(msgspec.msgpack.encode(value), level=1)


def decompressed[T](kind: type[T], stored: bytes) -> T:
    """Raises ValueError if it is damaged."""
    try:
        return msgspec.msgpack.decode(zlib.decompress(stored), type=kind)
    except (zlib.error, TypeError) as error:
        raise ValueError(error) from error


def packed_db(levels_db: Floats) -> bytes:
    return (
        np.rint(np.nan_to_num(STEPS_PER_DB * levels_db)).clip(-FULL_SCALE, FULL_SCALE).astype("<i2").tobytes()
    )


def unpacked_db(packed: bytes) -> Floats:
    return np.asarray(np.frombuffer(packed, "<i2") / np.float32(STEPS_PER_DB))


def _packed(waveform: Floats) -> tuple[bytes, float]:
    peak = float(np.abs(waveform).max(initial=0)) or 1.0
    return np.rint(waveform / peak * FULL_SCALE).astype("<i2").tobytes(), peak
