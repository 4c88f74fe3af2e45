"""The WAV files that Stethos writes. A comment says what their picked and scaled samples are."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import msgspec
import soundfile

from edge_agent.asset import Positive
from edge_agent.errors import StethosError
from edge_agent.recordings.contents import Contents, Signal
from edge_agent.signal import Channel, Context, Stream, Unit

FORMAT_VERSION = 1


class _Tag(msgspec.Struct):
    stethos: int
    full_scale: Positive | None = None
    channels: list[Channel] = []
    rpm: float | None = None
    load: float | None = None
    running: bool | None = None
    unit: Unit | None = None  # of channels that state none


@contextlib.contextmanager
def writing(path: Path, stream: Stream, context: Context) -> Iterator[soundfile.SoundFile]:
    rate_hz = max(round(stream.rate_hz or 1), 1)
    tag = _Tag(FORMAT_VERSION, stream.full_scale, list(stream.channels), *context[:3])
    try:
        with soundfile.SoundFile(path, "w", rate_hz, len(stream.channels), "FLOAT", format="WAV") as file:
            file.comment = msgspec.json.encode(tag).decode()
            yield file
    except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts that all was written
        raise StethosError(f"{path} cannot be written", "Free some disk space") from error


def apply_tag(path: str, comment: str, contents: Contents) -> None:
    with contextlib.suppress(msgspec.DecodeError):
        tag = msgspec.json.decode(comment, type=_Tag)
        if tag.stethos > FORMAT_VERSION:
            raise StethosError(f"{path} was recorded by a newer Stethos", "Upgrade Stethos to read it")
        if len(tag.channels) == len(contents.signals):  # an editor may have mixed it down
            contents.signals = [
                Signal(each.number, each.name, each.unit or tag.unit) for each in tag.channels
            ]
            contents.full_scale, contents.rpm, contents.already_scaled = tag.full_scale, tag.rpm, True
