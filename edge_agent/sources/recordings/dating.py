"""The time in a file's name."""

import re
from datetime import UTC, datetime

# Year first only: 01-02-2024 could be either of two days.
DATE_AND_TIME = re.compile(
    r"(?<!\d)((?:19|20)\d\d)[-_.]?(\d\d)[-_.]?(\d\d)(?:[-_. T]{0,3}| at )"
    r"(\d\d)[-_.:h]?(\d\d)(?:[-_.:m]?(\d\d)(?:\.(\d{3}|\d{6}))?)?(?!\d)"
)
ZONE = re.compile(r"([-+](?:0\d|1[0-4])):?(00|30|45)(?!\d)")
UNIX_TIME = re.compile(r"(?<![0-9A-Za-z])(1[4-9]\d{8}|2[0-4]\d{8})(\d{3})?(?![0-9A-Za-z])")


def time_in_name(name: str) -> float | None:
    """Unix time from names such as 2024-03-01_10-30-00.wav, taken as UTC, or pump_1709289000.csv."""
    if match := DATE_AND_TIME.search(name):
        year, month, day, hour, minute, second = (int(part or 0) for part in match.groups()[:6])
        try:
            whole = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        except ValueError:
            return None
        zone = ZONE.match(name, match.end()) if "T" in match[0] else None
        ahead_s = int(zone[1]) * 3600 + int(zone[1][0] + zone[2]) * 60 if zone else 0
        return whole.timestamp() + float(f"0.{match[7] or 0}") - ahead_s
    if match := UNIX_TIME.search(name):
        return float(f"{match[1]}.{match[2] or 0}")
    return None
