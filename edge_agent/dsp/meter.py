"""Takes a machine's slow measurements: a fine spectrum from a few seconds of signal, every half minute."""

import math
from typing import NamedTuple

import numpy as np

from edge_agent.dsp.conform import unit_gains
from edge_agent.dsp.envelope import Envelope, EnvelopeMean, by_angle, envelope_spectrum
from edge_agent.dsp.fine_spectrum import TOP_HZ, FineSpectrum
from edge_agent.dsp.harmonics import ORDERS, Harmonics, HarmonicSearch
from edge_agent.dsp.impacts import lasting_kurtosis
from edge_agent.dsp.peaks import FLOOR_BINS, find_peaks, low_spectrum
from edge_agent.dsp.physics import Span
from edge_agent.dsp.shaft_search import NEAR
from edge_agent.dsp.speed import MIN_RAMP, MOVED, STEADY, Speed
from edge_agent.signal import Channel, Floats

PIECE_S = 4.0
# After this pause, a piece begins with the next span in which the speed is looked for, and shares its work.
PAUSE_S, LONGEST_PAUSE_S = 15.0, 30.0
FIRST_PIECES = 3
# With fewer turns in a piece, the shaft's lines run into each other.
FEWEST_TURNS = 6
STEEPEST_RAMP = 0.15


class Measurement(NamedTuple):
    """Of one piece. Levels are in the units of `channels`, and the spectra need a speed."""

    channels: tuple[Channel, ...]
    duration_s: float
    speed: Speed | None
    load: float | None
    rms: Floats
    velocities_mm_s: list[float | None]
    kurtoses: list[float] | None
    spectrum: FineSpectrum | None
    envelope: Envelope | None


class Meter:
    """It measures in the units of `wanted` channels, where both they and the signal have one.

    A spectrum says little without a speed. One is taken all the same `for_baseline`, as a speed may follow.
    """

    def __init__(self, wanted: tuple[Channel, ...] | None = None, *, for_baseline: bool = False) -> None:
        self._wanted, self._for_baseline = wanted, for_baseline
        self._spans: list[Span] = []
        self._hurried, self._paused_s = FIRST_PIECES, 0.0
        self._has_measured = self._was_cut = False

    def hurry(self, pieces: int = 1) -> None:
        """This many are to follow each other without a pause."""
        self._hurried = max(self._hurried, pieces)

    @property
    def is_idle(self) -> bool:
        return not self._spans

    def wants(self, span_s: float, *, is_cheap: bool = False) -> bool:
        """Whether it would use the next span. If not, that span's time has passed."""
        is_due = self._paused_s >= (PAUSE_S if is_cheap else LONGEST_PAUSE_S)
        wanted = bool(span_s and (self._spans or self._hurried or is_due))
        self._paused_s += 0.0 if wanted else span_s
        return wanted

    def add(self, span: Span) -> Measurement | None:
        """A sound span of a running machine, which continues the last one."""
        if not self.wants(span.duration_s, is_cheap=span.envelope is not None):
            return None
        if not (span.speed or self._for_baseline):
            self._spans, self._hurried = [span], 0
            return self._measure()
        # A view would keep its whole block in memory.
        self._spans.append(span._replace(samples=span.samples.copy("K")))
        return self._measure() if sum(each.duration_s for each in self._spans) >= 0.99 * PIECE_S else None

    def interrupt(self) -> None:
        self._spans = []

    def end_stretch(self) -> Measurement | None:
        """A stream that keeps breaking off is measured in shorter pieces, rather than never."""
        if self._spans and self._was_cut:
            return self._measure()
        self._was_cut |= bool(self._spans)
        self._spans = []
        return None

    def end_snapshot(self) -> Measurement | None:
        """Of a snapshot that was too short for a whole piece."""
        measurement = self._measure() if self._spans and not self._has_measured else None
        self._spans, self._has_measured = [], False
        self.hurry(FIRST_PIECES)
        return measurement

    def _measure(self) -> Measurement:
        spans, self._spans, self._was_cut = self._spans, [], False
        self._hurried, self._paused_s, self._has_measured = max(self._hurried - 1, 0), 0.0, True
        last, channels = spans[-1], spans[-1].stream.channels
        samples = np.concatenate([each.samples for each in spans])
        if self._wanted and (gains := unit_gains(last.stream, self._wanted)) is not None:
            samples *= np.array(gains, np.float32)
            pairs = zip(channels, self._wanted, gains, strict=True)
            channels = tuple(
                Channel(own.number, own.name, own.unit if gain == 1 else to.unit) for own, to, gain in pairs
            )
        speed, spectrum, envelope = _spectra(spans, samples)
        if self._for_baseline and not speed and (rate_hz := last.stream.rate_hz):
            spectrum = FineSpectrum.of(low_spectrum(samples, rate_hz, TOP_HZ), rate_hz / len(samples))
        return Measurement(
            channels,
            sum(each.duration_s for each in spans),
            speed,
            last.context.load,
            np.ascontiguousarray(samples.T).std(axis=1, dtype=np.float32),
            _mean_velocities(spans),
            next((each.kurtoses for each in spans if each.kurtoses), None)
            or lasting_kurtosis(last.samples, last.stream.rate_hz or 0.0),
            spectrum,
            envelope,
        )


def _spectra(spans: list[Span], samples: Floats) -> tuple[Speed | None, FineSpectrum | None, Envelope | None]:
    rate_hz, speed = spans[-1].stream.rate_hz or 0.0, spans[-1].speed
    if not speed or (rpms := _speeds_through(spans)) is None:
        return speed, None, None
    envelope = _envelope(spans[-1:] if rpms else spans, speed)
    if rpms:
        samples, speed = by_angle(samples.T, rpms).T, speed._replace(rpm=float(np.mean(rpms)))
        envelope = envelope and envelope.at_rpm(speed.rpm)
    step_hz = rate_hz / len(samples)
    if speed.rpm / 60 < FEWEST_TURNS * step_hz:
        return speed, None, envelope
    powers = low_spectrum(samples, rate_hz, TOP_HZ)
    return _refined(speed, powers, step_hz), FineSpectrum.of(powers, step_hz), envelope


def _speeds_through(spans: list[Span]) -> tuple[float, ...] | None:
    """Those of even parts of a ramp, none if the speed held, and None if it moved in a way not known."""
    last, rpm = spans[-1], spans[-1].speed.rpm if spans[-1].speed else 0.0
    if all(each.context.measured_rpm for each in spans) and last.context.rpm:
        told = np.concatenate([np.array(each.context.rpms or [each.context.rpm]) for each in spans])
        change = np.ptp(told) / told.max()
        if change > STEEPEST_RAMP:
            return None
        return tuple((told * rpm / last.context.rpm).tolist()) if change > MIN_RAMP else ()
    found = (each.speed for each in spans if each.speed and each.speed.confirmed)
    has_jumped = not all(math.isclose(each.rpm, rpm, rel_tol=2 * STEADY) for each in found)
    return None if has_jumped or (spans[1:] and _has_moved(spans[0], last, rpm)) else ()


def _has_moved(first: Span, last: Span, rpm: float) -> bool:
    """The speed is looked for only now and then, and a ramp that began since would smear every line."""
    shafts_hz = []
    for span in (first, last):
        top_hz = _top_hz(rpm, STEEPEST_RAMP, 1 / span.duration_s)
        powers = low_spectrum(span.samples, span.stream.rate_hz or 0.0, top_hz, span.powers)
        row = _shaft_row(rpm, STEEPEST_RAMP, powers, 1 / span.duration_s)
        shafts_hz += [row.shaft_hz] if row and row.lines > 1 else []
    return len(shafts_hz) > 1 and not math.isclose(*shafts_hz, rel_tol=STEADY)


def _refined(speed: Speed, powers: Floats, step_hz: float) -> Speed:
    """A whole piece shows weaker lines than a span does, and places them more finely."""
    row = _shaft_row(speed.rpm, MOVED if speed.confirmed else NEAR, powers, step_hz)
    return speed._replace(rpm=60 * row.shaft_hz, confirmed=True) if row else speed


def _shaft_row(rpm: float, reach: float, powers: Floats, step_hz: float) -> Harmonics | None:
    low_hz, high_hz = (rpm / 60 * (1 + side * reach) for side in (-1, 1))
    peaks = find_peaks(powers[:, : int(_top_hz(rpm, reach, step_hz) / step_hz)], step_hz)
    row = HarmonicSearch(peaks, step_hz).within(low_hz, high_hz)
    return row if row and row.clear else None


def _top_hz(rpm: float, reach: float, step_hz: float) -> float:
    """As far as the shaft's harmonics may lie, with room for their floor."""
    return float(ORDERS[-1] * rpm / 60 * (1 + reach) + 2 * FLOOR_BINS * step_hz)


def _envelope(spans: list[Span], speed: Speed) -> Envelope | None:
    mean = EnvelopeMean()
    for span in spans:
        if span.envelope:
            mean.add(span.envelope._replace(rpm=None))
    longest = max(spans, key=lambda span: span.duration_s)
    envelope = mean.mean or envelope_spectrum(
        longest.samples, longest.stream.rate_hz or 0.0, longest.context.rpms
    )
    return envelope and envelope._replace(rpm=speed.rpm)


def _mean_velocities(spans: list[Span]) -> list[float | None]:
    columns = range(len(spans[0].stream.channels))
    known = (
        [each for span in spans if span.velocities_mm_s and (each := span.velocities_mm_s[at])]
        for at in columns
    )
    return [math.hypot(*each) / math.sqrt(len(each)) if each else None for each in known]
