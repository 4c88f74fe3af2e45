"""Cells and numbers in lines of text, whichever separator and decimal mark the logger chose."""

import csv
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

NUMBER = re.compile(r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+−]?\d+)?")
GROUPED = re.compile(r"[-+−]?[1-9]\d{0,2}([.,'’ \xa0\u202f])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
NO_VALUE = re.compile(
    r"|[-?]{1,3}|[-+]?(?:nan(?:\(\w*\))?|inf(?:inity)?|1[.,]#\w+)|n/?a|null|none|err(?:or)?"
    r"|ov(?:f|l|er(?:flow|load|range)?)|#n/[av]|#nv|#[\w/]+[!?]|#{3,}",
    re.IGNORECASE,
)
QUOTED = re.compile(r'"[^"\n]*"')
SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", None: "spaces"}
ALONE = "\x1f"  # the separator of a single column; it occurs in no text


class Dialect(NamedTuple):
    """How lines divide into numbers. A `separator` of None is any run of spaces.

    Where the comma does not separate cells it is a decimal mark, unless it is the `thousands` mark.
    """

    separator: str | None
    thousands: str | None = None
    decimal_comma: bool = False

    def cells(self, line: str) -> list[str]:
        if '"' not in line:
            return [cell.strip() for cell in line.split(self.separator)]
        try:
            quoted = csv.reader([line.strip(" ")], delimiter=self.separator or " ", skipinitialspace=True)
            return [cell.strip() for cell in next(quoted)]
        except csv.Error:
            return [line]

    def number(self, cell: str) -> float | None:
        """The value of a cell: NaN where the logger wrote that it has none, and None for text."""
        grouped = GROUPED.fullmatch(cell)
        if grouped and (grouped[1] == self.thousands or not NUMBER.fullmatch(cell)):
            cell = cell.replace(grouped[1], "")
        if NUMBER.fullmatch(cell):
            return float(cell.replace(",", ".").replace("−", "-"))
        return math.nan if NO_VALUE.fullmatch(cell) else None

    def with_decimal_points(self, text: str) -> str:
        """Many lines at once, as numpy's parser wants them. What it still refuses needs `number`."""
        if self.separator == ",":
            return (
                QUOTED.sub(lambda cell: Dialect(ALONE, self.thousands).with_decimal_points(cell[0]), text)
                if self.thousands or self.decimal_comma
                else text
            )
        return (text.replace(self.thousands, "") if self.thousands else text).replace(",", ".")


class AmbiguousCommaError(ValueError):
    """The commas of these lines may be separators or decimal marks."""


def find_dialect(lines: Sequence[str], above: Sequence[str] = ()) -> Dialect:
    """The dialect in which most of `lines` is numbers. A header among the lines `above` breaks a tie."""
    text = "\n".join(lines)
    present = [
        Dialect(separator)
        for separator in SEPARATORS
        if 2 * sum((separator or " ") in line.strip(" ") for line in lines) > len(lines)
    ]
    if len(present) > 1 or present == [Dialect(None)]:
        dialect = max([*present, Dialect(ALONE)], key=lambda each: _merit(each, lines))
    else:
        dialect = present[0] if present else Dialect(ALONE)
    if dialect.separator == "," and '"' not in text and _commas_are_decimal(lines, above):
        dialect = Dialect(ALONE)
    if dialect.separator == "," and '"' not in text:
        return dialect
    cells = [cell for line in lines for cell in dialect.cells(line)] if "," in text else []
    thousands = _thousands_mark(cells)
    with_comma = any("," in cell and dialect.number(cell) is not None for cell in cells)
    return Dialect(dialect.separator, thousands, decimal_comma=with_comma and thousands != ",")


def _merit(dialect: Dialect, lines: Sequence[str]) -> int:
    """How few digits the dialect leaves outside numbers, dates and times."""
    cells = (cell for line in lines for cell in dialect.cells(line))
    unread = [cell for cell in cells if dialect.number(cell) is None]
    return -sum(
        len(re.findall(r"\d[,;|\t]|\d +[-+]?[\d.,]+(?: |$)|[;|\t]|, ?[-+\d]", _undated(c))) for c in unread
    )


def _undated(cell: str) -> str:
    return re.sub(r"\d+:\d\d(:\d\d)?([.,]\d+)?|\d+[-/.]\d+[-/.]\d+", "T", cell[:1000])


def _commas_are_decimal(lines: Sequence[str], above: Sequence[str]) -> bool:
    """Whether lines such as "0,25" are one number each, where they could be two."""
    pairs = [
        match for line in lines if (match := re.fullmatch(r"([-+]?\d+),(\d+)([eE][-+]?\d+)?", line.strip()))
    ]
    paired_up = [line for line in lines if re.fullmatch(r"-?\d+,\d+(,-?\d+,\d+)+", line.strip())]
    if 2 * len(paired_up) > len(lines) and any(re.search(r"(^|,)-0,0\d", line) for line in paired_up):
        raise AmbiguousCommaError(paired_up[0])
    if len(pairs) < sum(bool(re.fullmatch(r"[-+\d.,eE ]+,[-+\d.eE ]+", line.strip())) for line in lines):
        return False
    if not pairs:
        return False
    padded = [any(re.match(r"[-+]?0\d", pair[side]) for pair in pairs) for side in (1, 2)]
    if padded == [False, True] or any(pair[1] == "-0" or pair[3] for pair in pairs):
        return True
    if header := next((line for line in reversed(above) if re.match(r"[^\W\d]", line)), None):
        return "," not in header
    if padded[0] or len({pair[1] for pair in pairs}) > len(pairs) / 2:
        return False
    raise AmbiguousCommaError(pairs[0][0])


def _thousands_mark(cells: list[str]) -> str | None:
    """The mark that groups digits, where some cell such as 1,234.5 shows that it does."""
    for cell in cells:
        if (grouped := GROUPED.fullmatch(cell)) and grouped[1] in ".," and not NUMBER.fullmatch(cell):
            others = (each for each in cells if grouped[1] in each and NUMBER.fullmatch(each))
            return grouped[1] if all(GROUPED.fullmatch(each) for each in others) else None
    return None
