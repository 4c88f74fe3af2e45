"""Chooses a file's reader by its first bytes, since extensions are often missing or wrong."""

import re
from pathlib import Path

from edge_agent.errors import StethosError
from edge_agent.sources.recordings.contents import Contents, Hints, no_samples
from edge_agent.sources.recordings.sound import open_sound

HEAD_BYTES = 8192
SOUND_STARTS = (
    b"RIFF",
    b"RIFX",
    b"RF64",
    b"riff.",
    b"fLaC",
    b"OggS",
    b"FORM\0",
    b"caff\0",
    b".snd\0",
    b"ID3\3",
    b"ID3\4",
)
SOUND_SUFFIXES = (".wav", ".flac", ".aif", ".aiff", ".mp3", ".ogg")
OTHER_FORMATS = {
    rb"PK\x03\x04.{26}[^.]{1,99}\.npy": (
        "an archive of arrays, not a waveform",
        "Give a sound file, a table or one .npy; saved features are for `learn`, `train` and `evaluate`",
    ),
    rb"PK\x03\x04": ("a spreadsheet or an archive", "Save it as CSV, or unpack it"),
    rb"\x00...ftyp": ("an MP4 or M4A file", "Convert it to WAV or FLAC"),
    rb"\xd0\xcf\x11\xe0": ("a spreadsheet", "Save it as CSV"),
    rb"\x1f\x8b": ("compressed", "Unpack it with gunzip"),
    rb"\x89HDF": ("an HDF5 file", "Export its samples as WAV, CSV or .npy"),
    rb"TDSm": ("a TDMS file", "Export its samples as .lvm or CSV"),
    rb"PAR1": ("a Parquet file", "Export its samples as CSV"),
}


def read_head(path: str) -> bytes:
    """The first bytes of a file that may be a recording."""
    try:
        with Path(path).open("rb") as file:
            head = file.read(HEAD_BYTES)
    except OSError as error:
        raise StethosError(
            f"{path} cannot be read: {error.strerror}", "Check the path and its permissions"
        ) from error
    if not head:
        raise no_samples(path)
    for start, (what, repair) in OTHER_FORMATS.items():
        if re.match(start, head, re.DOTALL):
            raise StethosError(f"{path} is {what}", repair)
    return head


def open_contents(path: str, hints: Hints) -> Contents:
    head = read_head(path)
    if head.startswith(SOUND_STARTS) or path.lower().endswith(SOUND_SUFFIXES):
        return open_sound(path, head)
    # Each further reader is loaded when it is first needed, to keep start-up short.
    if re.match(rb"MATLAB .{0,14}MAT-file", head) or (path.lower().endswith(".mat") and b"\0" in head):
        from edge_agent.sources.recordings.matlab import open_matlab

        return open_matlab(path, hints)
    if head.startswith(b"\x93NUMPY"):
        from edge_agent.sources.recordings.arrays import open_npy

        return open_npy(path, hints)
    from edge_agent.sources.recordings.table import Table

    return Table(path, head, hints).contents()
