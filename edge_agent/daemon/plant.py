"""A machine's speed and running state, as the plant's control system publishes them."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

import msgspec

from edge_agent.config import MachineSettings, PlantValue
from edge_agent.sources.live.hub import Subscribe

MAX_RPM = 1e7
WORDS = {
    **dict.fromkeys(["true", "on", "run", "running", "1", "1.0"], True),
    **dict.fromkeys(["false", "off", "stop", "stopped", "0", "0.0"], False),
}

T = TypeVar("T")

log = logging.getLogger(__name__)


class Plant:
    """None means that the plant does not say."""

    def __init__(self) -> None:
        self._topics: tuple[PlantValue | None, PlantValue | None] = (None, None)
        self._rpm: _Told[float] | None = None
        self._running: _Told[bool] | None = None
        self._subscriptions = ExitStack()

    @property
    def rpm(self) -> float | None:
        return self._rpm.value if self._rpm else None

    @property
    def running(self) -> bool | None:
        """A speed alone can say that a machine stands, but not that it should be heard."""
        said = self._running.value if self._running else None
        return False if self.rpm == 0 else said

    def listen(self, settings: MachineSettings, subscribe: Subscribe) -> None:
        if self._topics == (settings.rpm_from, settings.running_from):
            return
        self.close()
        self._topics = settings.rpm_from, settings.running_from
        self._rpm = _Told(settings.rpm_from, _parse_rpm) if settings.rpm_from else None
        self._running = _Told(settings.running_from, _parse_running) if settings.running_from else None
        for told in (self._rpm, self._running):
            if told:
                self._subscriptions.callback(subscribe(told.settings.topic, told.receive))

    def close(self) -> None:
        self._subscriptions.close()


class _Told(Generic[T]):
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


def _parse_rpm(value: Any) -> float:
    """A drive that runs backwards reports a negative speed."""
    if isinstance(value, bool) or not abs(float(value)) <= MAX_RPM:
        raise ValueError(value)
    return abs(float(value))


def _parse_running(value: Any) -> bool:
    return WORDS[str(value).lower()]


def _pick(payload: bytes, key: str | None) -> Any:
    if key is None:
        return payload.decode().strip().strip('"')
    value = msgspec.json.decode(payload)
    for step in [key] if key in value else key.split("."):
        value = value[step]
    return value
