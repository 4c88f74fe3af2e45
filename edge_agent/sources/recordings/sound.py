"""Sound files, read by libsndfile, with care for those that a power failure left unfinished."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import soundfile

from edge_agent.errors import StethosError
from edge_agent.facts import Positive
from edge_agent.signal import Channel, Unit
from edge_agent.sources.recordings.contents import Contents, Piece, Signal, samples_per_piece

FLOAT_SUBTYPES = {"FLOAT", "DOUBLE", "VORBIS", "OPUS", "MPEG_LAYER_III"}
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
TAG_VERSION = 1
SMALL_FILE_VALUES = 32_768


class Tag(msgspec.Struct):
    """What `stethos record` writes into a file's comment. Its samples are already picked and scaled."""

    stethos: int
    unit: Unit | None = None
    full_scale: Positive | None = None
    channels: list[Channel] = []


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which makes FLAC decode twice and fail in a cut file.
        return False


class _DataChunk(NamedTuple):
    start: int
    promised_end: int
    file_end: int
    understated: bool


def open_sound(path: str, head: bytes) -> Contents:
    chunk = _data_chunk(path) if head.startswith(b"RIFF") else None
    with _open(path) as sound:
        tag = _tag(path, sound)
        layout = {"format": f"{sound.format}, {sound.subtype}"}
        unfinished = chunk if chunk and chunk.understated and sound.subtype in SAMPLE_BYTES else None
        cut_short = chunk is not None and chunk.promised_end > chunk.file_end
        if unfinished or cut_short:
            layout["length"] = "not what the header says, so read to the end of the file"
        # Small files come in thousands, and opening one costs as much as reading it.
        small = sound.frames * sound.channels <= SMALL_FILE_VALUES and not unfinished
        kept = [list(_decode(path, sound, layout))] if small else []

        def pieces() -> Iterator[Piece]:
            if kept:
                yield from kept.pop()
                return
            with _open(path) as again:
                yield from (
                    _decode_raw(path, again, unfinished) if unfinished else _decode(path, again, layout)
                )

        if tag:
            signals = [Signal(each.number, each.name, each.unit or tag.unit) for each in tag.channels]
            full_scale = tag.full_scale
        else:
            signals = [Signal(number) for number in range(1, sound.channels + 1)]
            full_scale = None if sound.subtype in FLOAT_SUBTYPES else 1.0
        return Contents(
            signals=signals,
            pieces=pieces,
            rate_hz=float(sound.samplerate),
            full_scale=full_scale,
            already_scaled=tag is not None,
            cut_short=cut_short,
            layout=layout,
        )


def _open(path: str) -> _Sound:
    try:
        return _Sound(os.open(path, os.O_RDONLY))  # by descriptor, since soundfile trusts extensions
    except soundfile.LibsndfileError as error:
        raise StethosError(
            f"{path} is not a readable sound file: {error.error_string}", "Export it again as WAV or FLAC"
        ) from error


def _tag(path: str, sound: _Sound) -> Tag | None:
    with suppress(msgspec.DecodeError):
        tag = msgspec.json.decode(sound.comment, type=Tag)
        if tag.stethos > TAG_VERSION:
            raise StethosError(f"{path} was recorded by a newer Stethos", "Upgrade Stethos to read it")
        return tag if len(tag.channels) == sound.channels else None  # an editor may have mixed it down
    return None


def _decode(path: str, sound: _Sound, layout: dict[str, str]) -> Iterator[Piece]:
    # numpy scales 16-bit samples three times as fast as libsndfile does.
    dtype = np.int16 if sound.subtype == "PCM_16" else np.float32
    left = sound.frames
    while left > 0:
        room = np.empty((min(samples_per_piece(sound.channels), left), sound.channels), dtype)
        try:
            values = sound.read(out=room)
        except soundfile.LibsndfileError as error:
            _check_damage_is_at_the_end(path, error)
            layout["length"] = "cut short, so read as far as it goes"
            values, left = room[: max(sound.tell() - (sound.frames - left), 0)], 0
        if not len(values):
            return
        left -= len(values)
        yield Piece(values * np.float32(2**-15) if dtype is np.int16 else values)


def _check_damage_is_at_the_end(path: str, error: soundfile.LibsndfileError) -> None:
    """To stop at damage in the middle of a file would lose the rest in silence."""
    with _open(path) as sound, suppress(soundfile.LibsndfileError):
        sound.seek(sound.frames - 1)
        raise StethosError(f"{path} is damaged: {error.error_string}", "Copy or export it again") from error


def _data_chunk(path: str) -> _DataChunk | None:
    """Where a WAV file's samples lie. Recorders write their length last, so it may be zero or stale."""
    with Path(path).open("rb") as file:
        file_end = file.seek(0, os.SEEK_END)
        position = 12
        for _ in range(100):
            file.seek(position)
            name, size = struct.unpack("<4sI", file.read(8).ljust(8))
            end = position + 8 + size
            if name == b"data":
                file.seek(end + size % 2)
                after, after_size = struct.unpack("<4sI", file.read(8).ljust(8))
                is_chunk = (
                    after.replace(b" ", b"").replace(b"_", b"").isalnum() and after_size <= file_end - end
                )
                tagged = is_chunk or after.startswith((b"ID3", b"TAG", b"IST", b"APET"))
                return _DataChunk(position + 8, end, file_end, understated=file_end - end > 8 and not tagged)
            position = end + size % 2
    return None


def _decode_raw(path: str, sound: _Sound, chunk: _DataChunk) -> Iterator[Piece]:
    frame_bytes = SAMPLE_BYTES[sound.subtype] * sound.channels
    form = {"samplerate": sound.samplerate, "channels": sound.channels, "subtype": sound.subtype}
    with Path(path).open("rb") as file:
        file.seek(chunk.start)
        while len(data := file.read(samples_per_piece(sound.channels) * frame_bytes)) >= frame_bytes:
            raw = io.BytesIO(data)
            yield Piece(
                soundfile.read(raw, dtype="float32", always_2d=True, format="RAW", endian="LITTLE", **form)[0]
            )
