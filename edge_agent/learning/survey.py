"""Opens recordings that are to be learned together, and sets aside those that cannot be."""

from collections import Counter
from typing import NamedTuple

from edge_agent.asset import Asset, Facts
from edge_agent.dsp.conform import match_channels
from edge_agent.dsp.frontend import SLICE_S, FrontEnd, design_front_end
from edge_agent.errors import StethosError
from edge_agent.recordings import open_recording
from edge_agent.signal import Stream


class Survey(NamedTuple):
    """`usual` is the stream to design features for. `refused` says what is wrong with each file left out."""

    streams: dict[str, Stream]
    usual: Stream | None
    refused: dict[str, StethosError]

    @property
    def lowest_rate_hz(self) -> float | None:
        """The rate for a model of these recordings. At any higher one, it could tell them apart by rate."""
        return min((stream.rate_hz for stream in self.streams.values() if stream.rate_hz), default=None)


def survey(
    paths: list[str], facts: Facts, front_end: FrontEnd | None = None, rate_hz: float | None = None
) -> Survey:
    """A few odd files are left out. When half of them differ, there is no telling which are the odd ones."""
    asset = Asset.of(facts, rows=front_end.rows if front_end else None)
    streams, unreadable = {}, {}
    for path in paths:
        try:
            streams[path] = open_recording(path, asset).stream
        except StethosError as error:
            unreadable[path] = error
    if not streams:
        if unreadable:
            raise next(iter(unreadable.values()))
        return Survey({}, None, {})
    ((commonest, _),) = Counter(map(_shape, streams.values())).most_common(1)
    candidates = (
        next(iter(streams.values())),
        next(each for each in streams.values() if _shape(each) == commonest),
    )
    misfits_of = {
        each: _misfits(streams, front_end or _trial(each, streams, rate_hz), facts) for each in candidates
    }
    usual, misfits = min(misfits_of.items(), key=lambda pair: len(pair[1]))
    if 2 * len(misfits) >= len(streams):
        raise next(iter(misfits.values()))
    return Survey(
        {path: each for path, each in streams.items() if path not in misfits}, usual, unreadable | misfits
    )


def _shape(stream: Stream) -> tuple[bool, int]:
    return stream.rate_hz is None, len(stream.channels)


def _trial(usual: Stream, streams: dict[str, Stream], rate_hz: float | None) -> FrontEnd:
    rate_hz = usual.rate_hz and (rate_hz or min(each.rate_hz for each in streams.values() if each.rate_hz))
    return design_front_end(rate_hz, usual.channels, recording_s=100 * SLICE_S)


def _misfits(streams: dict[str, Stream], front_end: FrontEnd, facts: Facts) -> dict[str, StethosError]:
    misfits = {}
    for path, stream in streams.items():
        try:
            with StethosError.about(path):
                match_channels(stream, front_end, picked_by_user=facts.channel is not None)
        except StethosError as error:
            misfits[path] = error
    return misfits
