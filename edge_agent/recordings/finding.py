"""Finds the recordings in folders, among the other files that collect there."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from edge_agent.errors import StethosError

STRAY_SUFFIXES = frozenset(
    """
    .md .rst .pdf .doc .docx .odt .rtf .ppt .pptx .xls .xlsx .ods .html .htm
    .png .jpg .jpeg .gif .bmp .svg .tif .tiff .heic .webp .ico .mp4 .mov .avi
    .json .jsonl .yaml .yml .toml .xml .ini .cfg .conf .db .sqlite .onnx .md5 .sha256
    .py .pyc .ipynb .m .r .sh .bat .exe .dll .lnk .url .zip .7z .rar .tar .tgz
    .bak .swp .tmp .part .partial .filepart .crdownload .asd .pkf .reapeaks .tdms_index
    """.split()  # noqa: SIM905 - a list would take a line for each
)
STRAY_NAMES = re.compile(
    r"[.~$]|__macosx$|__pycache__$|@eadir$|system volume information$|lost\+found$|.*~$"
    r"|(read.?me|licen[cs]e|copying|changelog|(md5|sha\d+)sums)(?![a-z])"
    r"|(notes?|info|description|metadata|attributes(_\d+)?|labels)(\.txt|\.csv)?$",
    re.IGNORECASE,
)
NOTE_SUFFIXES = {"", ".txt", ".log"}
MAX_NOTE_BYTES = 16_000


def is_stray(path: str | PurePath) -> bool:
    """Whether the name says that this file or folder holds no recording."""
    name = os.path.basename(path)  # noqa: PTH119 - pathlib is slow over thousands of files
    return name[name.rfind(".") :].lower() in STRAY_SUFFIXES or STRAY_NAMES.match(name) is not None


def find_recordings(given: Iterable[str]) -> list[str]:
    """Files as given, and in place of each folder the recordings below it, in natural order."""
    found = []
    for path in given:
        if Path(path).is_file():
            found.append(path)
        elif not Path(path).exists():
            raise StethosError(f"{path} does not exist", "Check the path")
        elif not Path(path).is_dir():
            raise StethosError(f"{path} is not a file or a folder", "Save the data to a file first")
        elif inside := list(_walk(path, above=frozenset())):
            found.extend(inside)
        else:
            raise StethosError(f"{path} holds no recordings", "Give a folder of sound files or tables")
    return found


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sorting by the stem first keeps "run.wav" ahead of "run 2.wav"."""
    from natsort import natsorted, ns  # its import is slow, and a single file needs no sorting

    return natsorted(sorted(names), os.path.splitext, alg=ns.IGNORECASE)


def _walk(folder: str, above: frozenset[Path]) -> Iterator[str]:
    real = Path(folder).resolve()
    if real in above:  # a link that leads back up
        return
    with os.scandir(folder) as scan:
        entries = {entry.name: entry for entry in scan if not is_stray(entry.name)}
    for entry in map(entries.__getitem__, in_natural_order(entries)):
        if entry.is_dir():
            yield from _walk(entry.path, above | {real})
        elif entry.is_file() and not _is_note(entry):
            yield entry.path


def _is_note(entry: os.DirEntry[str]) -> bool:
    """Whether this is a short text of words, under a name that a recording could have too."""
    suffix = os.path.splitext(entry.name)[1].lower()  # noqa: PTH122
    if suffix not in NOTE_SUFFIXES or not 0 < entry.stat().st_size <= MAX_NOTE_BYTES:
        return False
    text = Path(entry).read_bytes()
    lines_with_digits = sum(bool(re.search(rb"\d", line)) for line in text.splitlines())
    wordy = len(re.findall(rb"[A-Za-z]", text)) > 2 * len(re.findall(rb"\d", text))
    return wordy and lines_with_digits < 20 and b"\0" not in text
