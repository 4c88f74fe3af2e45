"""Sound files, read by libsndfile, with care for those that a power failure left unfinished."""

import io
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from edge_agent.errors import StethosError
from edge_agent.recordings.contents import Contents, Hints, Piece, Signal, samples_per_piece
from edge_agent.recordings.tagged_wav import apply_tag

FLOAT_SUBTYPES = {"FLOAT", "DOUBLE", "VORBIS", "OPUS", "MPEG_LAYER_III"}
SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8}
SMALL_FILE_VALUES = 32_768


class _Sound(soundfile.SoundFile):  # type: ignore[misc]
    def seekable(self) -> bool:
        # Otherwise soundfile seeks after each read, which makes FLAC decode twice and fail in a cut file.
        return False


class _DataChunk(NamedTuple):
    start: int
    promised_end: int
    file_end: int
    understated: bool


def open_file(path: str, head: bytes, _hints: Hints) -> Contents:
    chunk = _data_chunk(path) if head.startswith(b"RIFF") else None

    def pieces() -> Iterator[Piece]:
        if kept:
            yield from kept.pop()
            return
        with _open(path) as again:
            yield from _decode_raw(path, again, unfinished) if unfinished else _decode(path, again, contents)

    with _open(path) as sound:
        contents = Contents(
            signals=[Signal(number) for number in range(1, sound.channels + 1)],
            pieces=pieces,
            rate_hz=float(sound.samplerate),
            full_scale=None if sound.subtype in FLOAT_SUBTYPES else 1.0,
            layout={"format": f"{sound.format}, {sound.subtype}"},
        )
        apply_tag(path, sound.comment, contents)
        unfinished = chunk if chunk and chunk.understated and sound.subtype in SAMPLE_BYTES else None
        if unfinished or (chunk and chunk.promised_end > chunk.file_end):
            contents.layout["length"] = "not what the header says, so read to the end of the file"
        # Small files come in thousands, and opening one costs as much as reading it.
        small = sound.frames * sound.channels <= SMALL_FILE_VALUES and not unfinished
        kept = [list(_decode(path, sound, contents))] if small else []
    return contents


def _open(path: str) -> _Sound:
    try:
        return _Sound(os.open(path, os.O_RDONLY))  # by descriptor, since soundfile trusts extensions
    except soundfile.LibsndfileError as error:
        raise StethosError(
            f"{path} is not a readable sound file: {error.error_string}", "Export it again as WAV or FLAC"
        ) from error


def _decode(path: str, sound: _Sound, contents: Contents) -> Iterator[Piece]:
    # numpy scales 16-bit samples three times as fast as libsndfile does.
    dtype = np.int16 if sound.subtype == "PCM_16" else np.float32
    left = sound.frames
    while left > 0:
        room = np.empty((min(samples_per_piece(sound.channels), left), sound.channels), dtype)
        try:
            values = sound.read(out=room)
        except soundfile.LibsndfileError as error:
            _check_damage_is_at_the_end(path, error)
            contents.broke_off, contents.layout["length"] = True, "cut short, so read as far as it goes"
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
