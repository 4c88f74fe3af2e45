"""Tables in which several sensors take turns, row by row. Read as one signal, they would be nonsense."""

import re
from itertools import pairwise

from edge_agent.errors import StethosError
from edge_agent.recordings.text.layout import Kind, TableLayout

SOURCE_NAME = re.compile(
    r"_?(axis|channel|sensor|device|node|source|type|tag|topic|name|field|measurement|variable)"
    r"[ _]?(id|name|type|no|nr|number)?",
    re.IGNORECASE,
)
JUDGED_ROWS = 200
MAX_SOURCES = 32


def refuse_stacked_sensors(path: str, layout: TableLayout, lines: list[str]) -> None:
    """`lines` are the table's first, from the top of the file."""
    for at, (kind, name) in enumerate(zip(layout.kinds, layout.names, strict=True)):
        if not (SOURCE_NAME.fullmatch(name) if name else kind is Kind.TEXT):
            continue
        rows = map(layout.dialect.cells, lines[layout.start : layout.start + JUDGED_ROWS])
        cells = [row[at] for row in rows if at < len(row) and row[at]]
        if _take_turns(cells) and (kind is Kind.TEXT or _in_fixed_order(cells)):
            raise StethosError(
                f"the rows of {path} take turns between {', '.join(sorted(set(cells))[:4])} "
                f"in column {name or at + 1}",
                "Give each sensor or axis a column of its own, or a file of its own",
            )


def _take_turns(cells: list[str]) -> bool:
    changes = sum(before != after for before, after in pairwise(cells))
    return len(set(cells)) <= min(MAX_SOURCES, len(cells) / 4) and changes > len(cells) / 5


def _in_fixed_order(cells: list[str]) -> bool:
    """A coarsely quantised signal has few values too, but they come in no order."""
    return len(set(pairwise(cells))) == len(set(cells))
