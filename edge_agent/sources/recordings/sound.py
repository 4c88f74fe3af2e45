"""Sound files, read by libsndfile."""

import os
from collections.abc import Iterator

import soundfile

from edge_agent.errors import StethosError
from edge_agent.sources.recordings.contents import Contents, Piece, Signal, samples_per_piece

FLOAT_SUBTYPES = {"FLOAT", "DOUBLE", "VORBIS", "OPUS", "MPEG_LAYER_III"}


def open_sound(path: str) -> Contents:
    with _open(path) as sound:
        return Contents(
            signals=[Signal()] * sound.channels,
            pieces=lambda: _pieces(path),
            rate_hz=float(sound.samplerate),
            full_scale=None if sound.subtype in FLOAT_SUBTYPES else 1.0,
            layout={"format": f"{sound.format}, {sound.subtype}"},
        )


def _open(path: str) -> soundfile.SoundFile:
    try:
        return soundfile.SoundFile(os.fsencode(path))
    except soundfile.LibsndfileError as error:
        raise StethosError(
            f"{path} is not a readable sound file: {error.error_string}", "Export it again as WAV or FLAC"
        ) from error


def _pieces(path: str) -> Iterator[Piece]:
    with _open(path) as sound:
        while len(values := sound.read(samples_per_piece(sound.channels), "float32", always_2d=True)):
            yield Piece(values)
