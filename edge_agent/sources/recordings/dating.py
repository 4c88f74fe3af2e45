"""The time in a file's name."""

import re
from datetime import UTC, datetime

# Year first only: 01-02-2024 could be either of two days.
DATE = r"(?<!\d)(?P<year>(?:19|20)\d\d)[-_.]?(?P<month>\d\d)[-_.]?(?P<day>\d\d)"
DATE_ALONE = re.compile(rf"{DATE}(?!\d)")
DATE_AND_TIME = re.compile(
    rf"""{DATE} (?:[-_.\ T]{{0,3}}|\ at\ )
    (?P<hour>\d\d|(?<=\ )\d(?=[.:])) [-_.:h]? (?P<minute>\d\d)
    (?:[-_.:m]? (?P<second>\d\d) (?:\.? (?P<fraction>\d{{3}}|\d{{6}}))?)?
    (?!\d|(?i:rpm|hz))  # 1800rpm is no time of day
    (?:[\s_]? (?P<half>[AP]M)(?![A-Za-z\d]))?""",
    re.VERBOSE,
)
ZONE = re.compile(r"([-+](?:0\d|1[0-4])):?(00|30|45)(?!\d)")
UNIX_TIME = re.compile(r"(?<![0-9A-Za-z])(1[4-9]\d{8}|2[0-4]\d{8})(\d{3})?(?![0-9A-Za-z])")


def time_in_name(name: str) -> float | None:
    """Unix time from names such as 2024-03-01_10-30-00.wav, taken as UTC, or pump_1709289000.csv."""
    if match := DATE_AND_TIME.search(name):
        hour = int(match["hour"])
        if match["half"] and hour <= 12:
            hour = hour % 12 + 12 * (match["half"] == "PM")
        whole_s = _unix_time(match, hour, int(match["minute"]), int(match["second"] or 0))
        zone = ZONE.match(name, match.end()) if "T" in match[0] else None
        ahead_s = int(zone[1]) * 3600 + int(zone[1][0] + zone[2]) * 60 if zone else 0
        return whole_s and whole_s + float(f"0.{match['fraction'] or 0}") - ahead_s
    if match := UNIX_TIME.search(name):
        return float(f"{match[1]}.{match[2] or 0}")
    return None


def day_in_name(name: str) -> float | None:
    """The midnight of a name such as pump_2024-03-01.wav."""
    match = DATE_ALONE.search(name)
    return _unix_time(match) if match else None


def _unix_time(date: re.Match[str], hour: int = 0, minute: int = 0, second: int = 0) -> float | None:
    year, month, day = map(int, date.group("year", "month", "day"))
    try:
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except ValueError:
        return None
