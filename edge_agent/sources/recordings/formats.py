"""Chooses a file's reader by its first bytes, since extensions are often missing or wrong."""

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
    b"ID3\3",
    b"ID3\4",
)
SOUND_SUFFIXES = (".wav", ".flac", ".aif", ".aiff", ".mp3", ".ogg")
OTHER_FORMATS = {
    b"PK\3\4": ("a spreadsheet or an archive", "Save it as CSV, or unpack it"),
    b"\xd0\xcf\x11\xe0": ("a spreadsheet", "Save it as CSV"),
    b"\x1f\x8b": ("compressed", "Unpack it with gunzip"),
    b"\x89HDF": ("an HDF5 file", "Export its samples as WAV, CSV or .npy"),
    b"TDSm": ("a TDMS file", "Export its samples as .lvm or CSV"),
    b"PAR1": ("a Parquet file", "Export its samples as CSV"),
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
        if head.startswith(start):
            raise StethosError(f"{path} is {what}", repair)
    return head


def open_contents(path: str, hints: Hints) -> Contents:
    head = read_head(path)
    if head.startswith(SOUND_STARTS) or path.lower().endswith(SOUND_SUFFIXES):
        return open_sound(path, head)
    # Each further reader is loaded when it is first needed, to keep start-up short.
    if (head.startswith(b"MATLAB ") and b"MAT-file" in head[:30]) or path.lower().endswith(".mat"):
        from edge_agent.sources.recordings.matlab import open_matlab

        return open_matlab(path, hints)
    if head.startswith(b"\x93NUMPY"):
        from edge_agent.sources.recordings.arrays import open_npy

        return open_npy(path, hints)
    from edge_agent.sources.recordings.table import Table

    return Table(path, head, hints).contents()
