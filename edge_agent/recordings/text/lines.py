"""A text file as batches of whole lines."""

from collections.abc import Iterator
from pathlib import Path

from charset_normalizer import from_bytes

from edge_agent.errors import StethosError

MAX_LINE_CHARACTERS = 1_000_000
BATCH_CHARACTERS = 1 << 17
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
NON_ASCII = bytes(range(128, 256))


def find_encoding(head: bytes) -> str:
    """Numbers are no language, so the library is left next to no text to rank by, and takes what fits."""
    whole_characters = head.rstrip(NON_ASCII)
    return from_bytes(whole_characters, steps=1, chunk_size=1, threshold=10, cp_isolation=ENCODINGS)[
        0
    ].encoding


def batches(path: str, encoding: str) -> Iterator[str]:
    """The text in bounded parts. Each ends with a newline, unless the file itself does not."""
    with Path(path).open(encoding=encoding, errors="replace") as file:
        while text := file.read(BATCH_CHARACTERS):
            rest = file.readline(MAX_LINE_CHARACTERS)
            # A power failure leaves zeros where the file system had made room.
            if len(rest.strip("\0")) == MAX_LINE_CHARACTERS:
                raise StethosError(
                    f"{path} has a line of more than {MAX_LINE_CHARACTERS:,} characters",
                    "Save one sample per row and one channel per column",
                )
            yield (text + rest).replace("\0", "").replace("\ufeff", "").rstrip("\x1a")
