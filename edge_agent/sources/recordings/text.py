"""A text file as batches of whole lines."""

from collections.abc import Iterator
from pathlib import Path

import charset_normalizer

from edge_agent.errors import StethosError

MAX_LINE_CHARACTERS = 1_000_000
BATCH_CHARACTERS = 1 << 17
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]


def find_encoding(head: bytes) -> str:
    """The first of the encodings that fits. Numbers are no language, so the library's own ranking is moot."""
    # An even length that ends at a line's end splits no character.
    whole_lines = head[: (head.rfind(b"\n") + 1) & ~1] or head
    found = charset_normalizer.from_bytes(
        whole_lines, steps=1, chunk_size=128, threshold=10, cp_isolation=ENCODINGS, preemptive_behaviour=False
    )
    return min((match.encoding for match in found), key=ENCODINGS.index)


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
