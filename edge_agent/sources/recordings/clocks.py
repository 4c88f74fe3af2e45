"""Tells a table's clocks and counters from its signals, by their names and by how they move."""

import re
from typing import NamedTuple

import numpy as np

from edge_agent.sources.recordings.contents import Hints
from edge_agent.sources.recordings.sampling import Doubles, Pace, measure_pace
from edge_agent.sources.recordings.stamps import DAY_S
from edge_agent.sources.recordings.units import SECONDS, plain

TIME_WORDS = (
    "time|timestamp|datetime|date|zeit|zeitstempel|datum|uhrzeit|temps|tiempo|tempo|tijd|czas|время|时间"
)
# Never a signal, whatever the values.
TIME_NAME = re.compile(
    rf"((unix|epoch|host|pc|system|elapsed|rel(ative)?|delta) ?)?({TIME_WORDS}|time stamp|date time)"
    r"|epoch|elapsed|x value|(milli|micro|nano)(s|sec(ond)?s?)|seconds|dt"
)
COUNTER_NAME = re.compile(
    r"#|unnamed 0|udi|id|idx|index|counter|seq(uence)?|row|record|year|month|day|hour|minute|second"
    r"|(sample|row|line|record|packet|frame|scan|seq(uence)?) ?(#|id|idx|index|no|nr|num(ber)?|count(er)?)"
)
# A clock or a counter only if the values agree: T may be a temperature, and "sample" a sample.
MAYBE_TIME_NAME = re.compile(rf"t|ts|[mun]?s(ecs?)?|utc|ticks?|clock|.*\b({TIME_WORDS}|elapsed|uptime)\b.*")
MAYBE_COUNTER_NAME = re.compile(r"i|n|no|nr|num(ber)?|count|cnt|samples?|line|packet|frame|scan|point|cycle")

UNIX_TIMES_S = (6e8, 4.2e9)
SPREADSHEET_DAYS = (35_000, 60_000)
SPREADSHEET_EPOCH_S = -25_569 * DAY_S
ENOUGH_ROWS = 8


class Column(NamedTuple):
    """A column of numbers. One read from dates or times of day is a `stamp`, in seconds."""

    place: int  # among all the file's columns, from 1
    name: str | None = None
    unit: str | None = None
    stamp: bool = False

    @property
    def words(self) -> str:
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name or "")
        return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


class Clock(NamedTuple):
    """Time as a weighted sum of columns. `unit_s` is None where the file does not settle the unit."""

    weights: dict[int, float]
    unit_s: float | None
    pace: Pace | None  # None if it stands still or runs backwards
    epoch_s: float | None = None  # the Unix time at which it reads zero
    wraps_daily: bool = False

    def times(self, rows: Doubles) -> Doubles:
        parts = [rows[:, at] if weight == 1 else rows[:, at] * weight for at, weight in self.weights.items()]
        return sum(parts[1:], parts[0])

    def steps(self, times: Doubles) -> Doubles:
        steps = np.diff(times)
        if self.wraps_daily:
            steps[steps < -DAY_S / 2] += DAY_S
        return steps


def find_clocks(columns: list[Column], rows: Doubles, hints: Hints) -> tuple[list[Clock], list[int]]:
    """The clocks and the counters among `columns`, judged by the first `rows`."""
    clocks = [clock] if (clock := _stamp_clock(columns, rows) or _split_clock(columns, rows)) else []
    taken = {at for clock in clocks for at in clock.weights}
    counters = [
        at
        for at in range(max(taken, default=0))
        if not columns[at].stamp and at not in taken and _is_date_part(rows, at, taken)
    ]
    counters += [at for at, column in enumerate(columns) if column.stamp and at not in taken]
    # A signal falls about as often as it rises, so most columns need no closer look.
    steps = np.diff(rows[:2000], axis=0)
    rising = (np.count_nonzero(steps > 0, axis=0) > 3 * np.count_nonzero(steps < 0, axis=0)).tolist()
    leading = True
    for at, column in enumerate(columns):
        if at in taken or at in counters:
            continue
        # A signal is left out for its values alone only if it is not the last hope, and nobody asked for it.
        spare = len(rows) >= ENOUGH_ROWS and (not leading or at < len(columns) - 1)
        spare = spare and (column.name or "").casefold() not in hints.names
        if clock := _time_clock(column, rows, at, hints, rising=rising[at], spare=spare, leading=leading):
            clocks.append(clock)
        elif _is_counter(column, rows[:, at], rising=rising[at], spare=spare):
            counters.append(at)
        else:
            leading = False
    return clocks, counters


def _is_date_part(rows: Doubles, at: int, clock_columns: set[int]) -> bool:
    return min(clock_columns) == 3 and at < 3 and _starts_with_date(rows)


def _starts_with_date(rows: Doubles) -> bool:
    first = rows[0, :3]
    return bool(
        _whole(rows[:, :3]) and (1990 <= first.max() <= 2100) and first.min() >= 1 and np.sort(first)[1] <= 31
    )


def _whole(values: Doubles) -> bool:
    return bool(np.all((values == np.floor(values)) | np.isnan(values)))


def _paced(clock: Clock, rows: Doubles) -> Clock:
    times = clock.times(rows)
    return clock._replace(pace=measure_pace(clock.steps(times[np.isfinite(times)])))


def _stamp_clock(columns: list[Column], rows: Doubles) -> Clock | None:
    """A date and a time, in one column or in two."""
    stamps = [at for at, column in enumerate(columns) if column.stamp]
    if not stamps:
        return None
    dates = [at for at in stamps if np.any(rows[:, at] > UNIX_TIMES_S[0] / 2)]
    days = [at for at in dates if _whole(rows[:, at] / DAY_S)]
    full = [at for at in dates if at not in days]
    parts = full[:1] or days[:1] + [at for at in stamps if at not in dates][:1]
    clock = Clock(dict.fromkeys(parts, 1.0), 1.0, None, 0.0 if dates else None, wraps_daily=not dates)
    return _paced(_with_fraction(clock, rows), rows)


def _split_clock(columns: list[Column], rows: Doubles) -> Clock | None:
    """Hour, minute, second and perhaps a fraction, each in a column of its own."""
    at = 3 if len(columns) > 6 and _starts_with_date(rows) else 0
    if len(columns) < at + 4 or len(rows) < ENOUGH_ROWS or not _whole(rows[0, at : at + 2]):
        return None
    parts = rows[:, at : at + 3]
    if not _whole(parts[:, :2]) or np.any((parts < 0) | (parts >= (24, 60, 61))):
        return None
    clock = _with_fraction(Clock({at: 3600.0, at + 1: 60.0, at + 2: 1.0}, 1.0, None, wraps_daily=True), rows)
    steps = clock.steps(clock.times(rows))
    ticks = np.mean(steps < 0) < 0.01 and np.count_nonzero(steps > 0) >= ENOUGH_ROWS - 1
    return _paced(clock, rows) if ticks else None


def _with_fraction(clock: Clock, rows: Doubles) -> Clock:
    """The clock with the next column too, if that counts the parts of its whole seconds."""
    at = max(clock.weights) + 1
    if at >= rows.shape[1] - 1 or not _whole(rows[:, at]) or not _whole(clock.times(rows)):
        return clock
    unit_s = next((unit_s for unit_s in (1e-3, 1e-6, 1e-9) if not np.any(rows[:, at] * unit_s >= 1)), None)
    if unit_s is None or np.any(rows[:, at] < 0):
        return clock
    finer = clock._replace(weights=clock.weights | {at: unit_s})
    coarse_steps, steps = clock.steps(clock.times(rows)), finer.steps(finer.times(rows))
    fills_in = (
        np.mean(coarse_steps == 0) > 0.4 and np.mean(steps < 0) < 0.01 and np.any(steps[coarse_steps == 0])
    )
    return finer if fills_in else clock


def _time_clock(
    column: Column, rows: Doubles, at: int, hints: Hints, *, rising: bool, spare: bool, leading: bool
) -> Clock | None:
    words = column.words
    stated_s = SECONDS.get(plain(column.unit or words.partition(" ")[0]))
    named = TIME_NAME.fullmatch(words) is not None and (rising or not hints.rows or words != "seconds")
    if not rising:
        return Clock({at: 1.0}, stated_s, None) if named else None
    clock = _paced(Clock({at: 1.0}, stated_s, None), rows)
    if clock.pace is None:
        return clock if named else None
    times = rows[np.isfinite(rows[:, at]), at]
    named = named or MAYBE_TIME_NAME.fullmatch(words) is not None or (stated_s is not None and leading)
    if named and column.unit and stated_s is None and not TIME_NAME.fullmatch(words):
        return None  # T (°C)
    if dated := _as_dates(clock, clock.pace, times, named=named, rows=hints.rows):
        return _paced(_with_fraction(dated, rows), rows) if dated.unit_s == 1 else dated
    fitting_s = _unit_that_fits(clock.pace, hints.rate_hz)
    in_seconds = 1.0 if clock.pace.step < 1 and not _whole(times) else None
    if named and (len(np.unique(times)) > 2 or stated_s or TIME_NAME.fullmatch(words)):
        return clock._replace(unit_s=stated_s or fitting_s or in_seconds)
    if not (spare and leading) or column.unit or _counts(times):
        return None
    return _unnamed_clock(clock, clock.pace, times, fitting_s, in_seconds, named=bool(words))


def _unnamed_clock(
    clock: Clock,
    pace: Pace,
    times: Doubles,
    fitting_s: float | None,
    in_seconds: float | None,
    *,
    named: bool,
) -> Clock | None:
    """A first column that rises is time, unless it could as well be a signal that ramps."""
    steps = np.diff(times)
    from_zero = 0 <= times[0] <= 2 * pace.step
    strict = np.mean(steps > 0) > 0.99 and pace.doubt < 0.02
    if fitting_s and np.count_nonzero(steps > 0) >= 2 * ENOUGH_ROWS and (from_zero or not named):
        return clock._replace(unit_s=fitting_s)
    if strict and from_zero:
        return clock._replace(unit_s=in_seconds)
    if strict and not named and _whole(times):
        return clock
    return None


def _as_dates(clock: Clock, pace: Pace, times: Doubles, *, named: bool, rows: bool) -> Clock | None:
    """The clock with its unit and epoch, if its values are Unix times or a spreadsheet's days."""
    for unit_s in (1.0, 1e-3, 1e-6, 1e-9):
        in_range = UNIX_TIMES_S[0] < times[0] * unit_s < UNIX_TIMES_S[1]
        # Microseconds since boot pass through the range of Unix seconds too, with steps of minutes or more.
        plausible = rows or pace.step * unit_s <= 10
        if in_range and plausible and clock.unit_s in (None, unit_s):
            return clock._replace(unit_s=unit_s, epoch_s=0.0)
    in_days = SPREADSHEET_DAYS[0] < times[0] < SPREADSHEET_DAYS[1] and not _whole(times)
    if named and in_days and clock.unit_s is None and pace.step < 1.2e-5:
        return clock._replace(unit_s=DAY_S, epoch_s=SPREADSHEET_EPOCH_S)
    return None


def _unit_that_fits(pace: Pace, rate_hz: float | None) -> float | None:
    fitting = (
        unit_s for unit_s in (1.0, 1e-3, 1e-6, 1e-9) if rate_hz and 0.8 < pace.step * unit_s * rate_hz < 1.25
    )
    return next(fitting, None)


def _counts(values: Doubles) -> bool:
    """Whether the values go up by one, but for a few wraps and lost rows."""
    return _whole(values) and bool(np.mean(np.diff(values) == 1) >= 0.85)


def _is_counter(column: Column, values: Doubles, *, rising: bool, spare: bool) -> bool:
    words = column.words
    if COUNTER_NAME.fullmatch(words) and _whole(values):
        return True
    if not rising or column.unit:
        return False
    if MAYBE_COUNTER_NAME.fullmatch(words):
        return _whole(values) and bool(np.mean(np.diff(values) > 0) > 0.85)
    return spare and _counts(values)
