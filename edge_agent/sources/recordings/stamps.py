"""Dates and times of day in the cells of a table."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime

DAY_S = 86_400.0

TIME = re.compile(
    r"(?<![\d:])(?:(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d?))?(?![\d.,])"
    r"|(?:(?P<h>\d{1,3}):)?(?P<m>\d{1,2}):(?P<s>\d\d?[.,]\d+))"
    r"(?::(?P<millisecond>\d{1,3}))?\s?(?P<half>[AP]M)?\s?(?:Z|UTC|GMT)?"
    r"(?:(?P<sign>[-+])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?\]?$",
    re.IGNORECASE,
)
MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d{{1,4}}([-/.])\d{{1,2}}\1\d{{1,4}}|\d{{1,2}}[- ]{MONTH}[- ]\d{{2,4}}"
    rf"|{MONTH} \d{{1,2}}[,.]? \d{{4}}|(?:19|20)\d{{6}})",
    re.IGNORECASE,
)


def _date_of(cell: str, time: re.Match[str] | None) -> str:
    return (cell[: time.start()] if time else cell).strip(" T_,[-")


def is_stamp(cell: str) -> bool:
    if len(cell) > 60:
        return False
    time = TIME.search(cell)
    date = _date_of(cell, time)
    return DATE.fullmatch(date) is not None if date else time is not None


class StampReader:
    """Reads one column as seconds: Unix time where it has dates, else since midnight.

    01/02/2024 could be either of two days. Such a column still gives the time between its rows, but it is
    not `dated`.
    """

    def __init__(self) -> None:
        self.dated = False
        self._date = ""
        self._date_s = 0.0
        self._readings: tuple[float, ...] = ()

    def __call__(self, cell: str) -> float:
        cell = cell.strip()[:60]
        time = TIME.search(cell, max(cell.find(":") - 3, 0))
        date = _date_of(cell, time)
        if not (time or date) or (date != self._date and not self._turn_to(date)):
            return math.nan
        return self._date_s + (_seconds(time) if time else 0.0)

    def _turn_to(self, date: str) -> bool:
        readings = _readings(date)
        if not readings:
            return False
        if self._readings:
            steps = (new - old for new, old in zip(readings, self._readings, strict=True))
            self._date_s += min(steps, key=abs)
        else:
            self._date_s, self.dated = readings[0], readings[0] == readings[1]
        self._date, self._readings = date, readings
        return True


def _readings(date: str) -> tuple[float, ...]:
    """The date's midnight when read day first, and when read month first."""
    from dateutil import parser  # few tables have dates, and the import takes a while

    if DATE.fullmatch(date):
        year_first, dotted = date[:4].isdecimal(), "." in date
        orders = [not year_first and (day_first or dotted) for day_first in (True, False)]
        with suppress(ValueError, OverflowError):
            midnight = datetime(2000, 1, 1, tzinfo=UTC)
            return tuple(parser.parse(date, default=midnight, dayfirst=order).timestamp() for order in orders)
    return ()


def _seconds(time: re.Match[str]) -> float:
    hour, minute, second, h, m, s, millisecond, half, sign, zone_h, zone_m = time.groups("")
    hours = int(hour or h or 0)
    if half:
        hours = hours % 12 + 12 * (half.upper() == "PM")
    seconds = hours * 3600 + int(minute or m) * 60 + float(second or s.replace(",", ".") or 0)
    if millisecond:
        seconds += int(millisecond) / 1000
    if sign:
        seconds -= int(f"{sign}1") * (int(zone_h) * 3600 + int(zone_m or 0) * 60)
    return seconds
