"""One line of `stethos check`."""

from enum import StrEnum
from typing import NamedTuple


class Outcome(StrEnum):
    OK = "ok"
    UNPROVEN = "unproven"
    FAILED = "FAILED"


class Finding(NamedTuple):
    """Unless the outcome is OK, `text` ends with the repair."""

    outcome: Outcome
    subject: str
    text: str
