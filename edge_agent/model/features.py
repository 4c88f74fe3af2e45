"""Features of whole recordings, in memory and as a `*.features.npz` file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_agent.dsp.frontend import FrontEnd
from edge_agent.errors import StethosError, encodable
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.monitor.reference import EnvelopeBaseline
from edge_agent.signal import Floats

FORMAT_VERSION = 1
SUFFIX = ".features.npz"


class FeatureRecording(NamedTuple):
    """`features` has shape (windows, features); `times_s` holds the Unix time at which each window ended."""

    name: str
    features: Floats
    times_s: NDArray[np.float64]

    def part(self, windows: slice | NDArray[np.bool_]) -> "FeatureRecording":
        return FeatureRecording(self.name, self.features[windows], self.times_s[windows])


class _Header(msgspec.Struct):
    format_version: int
    front_end: FrontEnd
    facts: Facts
    envelope: EnvelopeBaseline | None
    recordings: list[tuple[str, int]]


@dataclass(frozen=True)
class FeatureSet:
    front_end: FrontEnd
    recordings: list[FeatureRecording]
    facts: Facts = NOT_TOLD
    envelope: EnvelopeBaseline | None = None

    @property
    def features(self) -> Floats:
        return np.concatenate([recording.features for recording in self.recordings])

    @property
    def window_count(self) -> int:
        return sum(len(recording.features) for recording in self.recordings)

    def having(self, recordings: Iterable[FeatureRecording]) -> Self:
        return replace(self, recordings=[each for each in recordings if len(each.features)])

    def select(self, keep: NDArray[np.bool_]) -> Self:
        """The windows at which `keep`, over all recordings in turn, is true."""
        ends = np.cumsum([len(recording.features) for recording in self.recordings])
        masks = np.split(keep, ends[:-1])
        return self.having(each.part(mask) for each, mask in zip(self.recordings, masks, strict=True))

    def thinned(self, most_windows: int) -> Self:
        step = -(-self.window_count // most_windows)
        return self.select(np.arange(self.window_count) % step == 0)

    def save(self, path: str | Path) -> None:
        sizes = [(encodable(Path(each.name).name), len(each.features)) for each in self.recordings]
        header = _Header(FORMAT_VERSION, self.front_end, self.facts, self.envelope, sizes)
        with Path(path).open("wb") as file:
            np.savez(
                file,
                header=np.frombuffer(msgspec.json.encode(header), np.uint8),
                features=self.features.astype(np.float32),
                times_s=np.concatenate([recording.times_s for recording in self.recordings]),
            )

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            with np.load(path) as arrays:
                fields = msgspec.json.decode(arrays["header"].tobytes())
                if fields["format_version"] > FORMAT_VERSION:
                    raise StethosError(f"{path} was written by a newer Stethos", "Upgrade Stethos")
                header = msgspec.convert(fields, _Header)
                ends = np.cumsum([size for _, size in header.recordings])
                features = arrays["features"].reshape(ends[-1], header.front_end.feature_count)
                times_s = arrays["times_s"].reshape(ends[-1])
        except (StethosError, FileNotFoundError, PermissionError):
            raise
        except Exception as error:  # a damaged archive fails in many ways
            raise StethosError(
                f"{path} is not a whole features file", "Copy it again, or leave it out"
            ) from error
        recordings = [
            FeatureRecording(name, features[end - size : end], times_s[end - size : end])
            for (name, size), end in zip(header.recordings, ends, strict=True)
        ]
        return cls(header.front_end, recordings, header.facts, header.envelope)
