"""One line of `stethos check`."""

from enum import StrEnum
from functools import partial
from typing import NamedTuple


class CheckStatus(StrEnum):
    OK = "ok"
    UNPROVEN = "unproven"
    FAILED = "FAILED"


class CheckResult(NamedTuple):
    """Unless the outcome is OK, `text` ends with the repair."""

    outcome: CheckStatus
    subject: str
    text: str


ok, unproven, failed = (partial(CheckResult, status) for status in CheckStatus)
