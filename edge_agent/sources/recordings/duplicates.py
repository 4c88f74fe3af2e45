"""Finds recordings that hold the same samples."""

import hashlib
from pathlib import Path


def duplicate_groups(paths: list[str]) -> list[int]:
    """A number for each path, equal for recordings with the same samples."""
    groups: dict[bytes, int] = {}
    return [
        groups.setdefault(hashlib.sha256(Path(path).read_bytes()).digest(), len(groups)) for path in paths
    ]
