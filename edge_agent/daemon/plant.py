"""A machine's speed and running state, as the plant's control system publishes them."""

import logging
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import msgspec

from edge_agent.config import PlantValue

MAX_RPM = 1e7
WORDS = {
    **dict.fromkeys(["true", "on", "run", "running", "1", "1.0"], True),
    **dict.fromkeys(["false", "off", "stop", "stopped", "0", "0.0"], False),
}

T = TypeVar("T")

log = logging.getLogger(__name__)


class Told(Generic[T]):
    """The latest value on one topic. It expires, so that a stale "stopped" cannot mute a machine for ever."""

    def __init__(self, settings: PlantValue, parse: Callable[[Any], T]) -> None:
        self.settings = settings
        self._parse = parse
        self._latest: tuple[T | None, float] = (None, 0.0)
        self._complained = False

    @property
    def value(self) -> T | None:
        value, expires_s = self._latest
        return value if time.monotonic() < expires_s else None

    def receive(self, payload: bytes, _retained: bool) -> None:
        try:
            value = self._parse(_pick(payload, self.settings.key))
        except (ValueError, LookupError, TypeError, OverflowError, RecursionError, msgspec.DecodeError):
            if not self._complained:
                log.warning("%s holds no usable value: %r. Check `key`.", self.settings.topic, payload[:80])
            self._latest, self._complained = (None, 0.0), True
        else:
            self._latest, self._complained = (value, time.monotonic() + self.settings.valid_for_s), False


def parse_rpm(value: Any) -> float:
    """A drive that runs backwards reports a negative speed."""
    if isinstance(value, bool) or not abs(float(value)) <= MAX_RPM:
        raise ValueError(value)
    return abs(float(value))


def parse_running(value: Any) -> bool:
    return WORDS[str(value).lower()]


def _pick(payload: bytes, key: str | None) -> Any:
    if key is None:
        return payload.decode().strip().strip('"')
    value = msgspec.json.decode(payload)
    for step in [key] if key in value else key.split("."):
        value = value[step]
    return value
