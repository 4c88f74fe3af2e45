"""The front ends, for signals and for tables. Whatever differs between the two is told here.

Glossary, for the whole project:

- A *span* is one second of signal at the sensor's own rate, for the sensor checks and the physics.
- A *frame* is the input of one FFT. Long frames resolve steady tones; short frames catch impacts.
- A *slice* is one second of signal, or one snapshot if that is shorter. It is summed up per channel as
  the *steady* level (the mean over long frames) and the *peak* level (the highest short frame) of each band.
- A *window* is one slice or several in a row, pooled. The model scores windows.
"""

import math
from enum import StrEnum
from itertools import pairwise
from typing import ClassVar, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_agent.signal import Channel, Floats

SLICE_S = 1.0
MIN_SLICE_SAMPLES = 32
# The end of a recording still counts as a slice or a window when it has this share of the length.
MIN_TAIL_SHARE = 0.75
LONG_FRAME_S = 0.128
SHORT_FRAME_S = 0.016
MAX_STEADY_BANDS = 64
MAX_PEAK_BANDS = 32
# Anti-alias filters and resamplers roll off above this. A model must not learn which one was in the path.
TOP_SHARE_OF_RATE = 0.45
# Of a group's bands. A rise in another one is another cause.
REGIONS = 4
FEATURELESS_SPREAD_DB = 3.0
DB_OF_E = 10 / math.log(10)


class Spacing(StrEnum):
    """How bands are laid over the FFT's bins: on the Mel scale, or evenly."""

    MEL = "mel"
    FFT = "fft"


class Framing(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    frame_samples: int
    bands: int


class Group(NamedTuple):
    """Features that are judged together: one kind of level on one channel, or a table's columns."""

    channel: Channel | None
    kind: str
    features: slice


class SignalFrontEnd(msgspec.Struct, frozen=True, kw_only=True, tag="signal", forbid_unknown_fields=True):
    """Features in dB: for each channel in turn, its steady bands and then its peak bands."""

    rows: ClassVar[bool] = False
    window_name: ClassVar[str] = "window"
    # No band is trusted to repeat more closely than this: a sensor's gain alone wanders as much.
    noise_floor: ClassVar[float] = 0.25
    # A rise counts over this many neighbours, as a resonance that wanders only moves power between them.
    broad_features: ClassVar[int] = 3

    rate_hz: float
    channels: tuple[Channel, ...]
    spacing: Spacing
    slice_samples: int
    slices_per_window: int = 1
    steady: Framing
    peak: Framing

    @property
    def window_s(self) -> float:
        return self.slices_per_window * self.slice_samples / self.rate_hz

    @property
    def feature_count(self) -> int:
        return len(self.channels) * (self.steady.bands + self.peak.bands)

    @property
    def window_length(self) -> str:
        return f" of {self.window_s:.3g} s"

    @property
    def description(self) -> str:
        return (
            f"{len(self.channels)} channel(s) at {self.rate_hz:g} Hz, windows{self.window_length}, "
            f"{self.steady.bands} steady and {self.peak.bands} peak {self.spacing} bands"
        )

    def groups(self) -> list[Group]:
        groups, start = [], 0
        for channel in self.channels:
            for kind, framing in (("steady", self.steady), ("peak", self.peak)):
                groups.append(Group(channel, kind, slice(start, start + framing.bands)))
                start += framing.bands
        return groups

    def band_edges_hz(self, kind: str) -> NDArray[np.float64]:
        """Band `i` is a triangle that rises from edge `i`, peaks at `i + 1` and ends at `i + 2`."""
        count = (self.steady if kind == "steady" else self.peak).bands + 2
        top_hz = TOP_SHARE_OF_RATE * self.rate_hz
        if self.spacing is Spacing.FFT:
            return np.linspace(0, top_hz, count)
        # HTK's Mel scale, which is finer than Slaney's where shaft orders lie.
        return 700 * np.expm1(np.linspace(0, math.log1p(top_hz / 700), count))

    def regions(self) -> dict[str, slice]:
        """They overlap, so that every broad band lies whole in one."""
        regions, overlap = {}, self.broad_features - 1
        for index, (_, _, group) in enumerate(self.groups()):
            starts = np.linspace(group.start, group.stop - overlap, REGIONS + 1).astype(int).tolist()
            for region, (start, next_start) in enumerate(pairwise(starts)):
                if next_start > start:
                    regions[f"bands {index}.{region}"] = slice(start, next_start + overlap)
        return regions

    def units(self, healthy: Floats) -> NDArray[np.float64]:
        """What a change of each feature is measured in: here, dB."""
        return np.ones(self.feature_count)

    def as_rises(self, changes: Floats) -> Floats:
        return changes

    def steady_db(self, features: Floats) -> Floats:
        """(windows, features) to (windows, channels, bands)."""
        return features.reshape(len(features), len(self.channels), -1)[:, :, : self.steady.bands]

    def levels_db(self, features: Floats) -> Floats:
        """Of shape (windows, channels)."""
        powers = np.exp(self.steady_db(features) / DB_OF_E, dtype=np.float64)
        return np.asarray(DB_OF_E * np.log(np.add.reduce(powers, axis=2)), features.dtype)

    def has_tones(self, features: Floats) -> bool:
        edges_hz = self.band_edges_hz("steady")
        density_db = self.steady_db(features) - 10 * np.log10(edges_hz[2:] - edges_hz[:-2])
        return bool(density_db.std(axis=2).max() >= FEATURELESS_SPREAD_DB)


class TableFrontEnd(msgspec.Struct, frozen=True, kw_only=True, tag="table", forbid_unknown_fields=True):
    """The rows of a table are features already. Each row is a window."""

    rows: ClassVar[bool] = True
    window_name: ClassVar[str] = "row"
    noise_floor: ClassVar[float] = 0.05
    broad_features: ClassVar[int] = 1
    window_s: ClassVar[float] = 0.0
    window_length: ClassVar[str] = ""

    channels: tuple[Channel, ...]

    @property
    def description(self) -> str:
        return f"{self.feature_count} columns of a table, a row at a time"

    @property
    def feature_count(self) -> int:
        return len(self.channels)

    def groups(self) -> list[Group]:
        return [Group(None, "columns", slice(0, len(self.channels)))]

    def regions(self) -> dict[str, slice]:
        return {f"column {at}": slice(at, at + 1) for at in range(self.feature_count)}

    def units(self, healthy: Floats) -> NDArray[np.float64]:
        """Standard deviations."""
        spreads: NDArray[np.float64] = healthy.std(axis=0, dtype=np.float64)
        constant = np.ptp(healthy, axis=0) == 0
        spreads[constant] = np.maximum(0.01 * np.abs(healthy[0, constant]), 1e-3)
        return spreads

    def as_rises(self, changes: Floats) -> Floats:
        """A column may be a flow or a pressure, whose fall is as bad as its rise."""
        return np.abs(changes)

    def levels_db(self, features: Floats) -> Floats:
        """A column is taken for a power, so that 10 dB down is a tenth."""
        levels: Floats = 10 * np.log10(np.abs(features) + np.float32(1e-20))
        return levels

    def has_tones(self, features: Floats) -> bool:
        return False


FrontEnd = SignalFrontEnd | TableFrontEnd


def design_front_end(
    rate_hz: float | None,
    channels: tuple[Channel, ...],
    *,
    recording_s: float,
    spacing: Spacing = Spacing.MEL,
) -> FrontEnd:
    """For recordings of this rate, or for rows with none, whose unbroken stretches last `recording_s`."""
    if rate_hz is None:
        return TableFrontEnd(channels=channels)
    # A slow sensor needs longer than a second to say anything about a spectrum.
    slice_samples = min(max(round(SLICE_S * rate_hz), 2 * MIN_SLICE_SAMPLES), round(recording_s * rate_hz))
    longest_frame = 2 ** int(math.log2(slice_samples / 2))
    long_frame = min(max(_power_of_two(LONG_FRAME_S * rate_hz), 64), longest_frame)
    short_frame = min(max(_power_of_two(SHORT_FRAME_S * rate_hz), 16), long_frame // 2)
    return SignalFrontEnd(
        rate_hz=rate_hz,
        channels=channels,
        spacing=spacing,
        slice_samples=slice_samples,
        steady=Framing(long_frame, _band_count(rate_hz, long_frame, MAX_STEADY_BANDS, spacing)),
        peak=Framing(short_frame, _band_count(rate_hz, short_frame, MAX_PEAK_BANDS, spacing)),
    )


def _power_of_two(samples: float) -> int:
    return 1 << max(round(math.log2(samples)), 0)


def _band_count(rate_hz: float, frame_samples: int, most: int, spacing: Spacing) -> int:
    """As many bands as leave the narrowest one a bin to itself."""
    if spacing is Spacing.FFT:
        return min(2 * most, frame_samples // 4)
    resolvable = math.log1p(TOP_SHARE_OF_RATE * rate_hz / 700) / math.log1p(rate_hz / frame_samples / 700)
    return max(min(most, int(resolvable) - 1), 2)
