"""Tables of numbers."""

import numpy as np

from edge_agent.sources.recordings.contents import Contents, Piece, Signal


def open_table(path: str) -> Contents:
    with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123
        first = file.readline().strip().split(",")
    named = any(cell.strip()[:1].isalpha() for cell in first)
    return Contents(
        signals=[Signal(cell.strip() if named else None) for cell in first],
        pieces=lambda: iter([Piece(np.loadtxt(path, delimiter=",", skiprows=int(named), ndmin=2))]),
    )
