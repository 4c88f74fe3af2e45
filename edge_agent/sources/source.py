"""What all sources have in common. Each kind is a struct of settings that knows how to read its sensor."""

import math
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar, NamedTuple, Self

import msgspec
from msgspec import Meta

from edge_agent.asset import Asset
from edge_agent.signal import Trouble
from edge_agent.sources.folders.reader_limit import ReaderLimit
from edge_agent.sources.items import Receiver
from edge_agent.sources.streams.blocks import SharedSensor
from edge_agent.sources.worker import Attempt

CONTINUOUS_SILENCE_S = 7.0
# Three intervals, and half of one so that the third may be late without being missed.
MISSED_INTERVALS = 3.5

Text = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Release = Callable[[], None]
Subscribe = Callable[[str, Callable[[bytes, bool], None]], Release]


class Services(NamedTuple):
    """`run(name, attempt, report)` starts a `Worker`. `subscribe(topic, receive)` listens to the broker."""

    run: Callable[[str, Attempt, Callable[[Trouble], None]], Release]
    subscribe: Subscribe


class Source(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    records_sound: ClassVar[bool] = False
    # Only one process at a time may be able to read it.
    exclusive: ClassVar[bool] = False
    # Its reader notices a silence, and names the device.
    reports_silence: ClassVar[bool] = False
    writable_paths: ClassVar[tuple[str, ...]] = ()

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def broker_topic(self) -> str | None:
        return None

    @property
    def paths(self) -> tuple[str, ...]:
        """The files that the service must be able to see."""
        return ()

    def located(self, folder: Path) -> Self:
        """These settings, with relative paths starting at `folder`."""
        return self

    def silence_limit_s(self, asset: Asset) -> float | None:
        """How long it may deliver nothing before that is a sensor alarm."""
        return None


class SensorSource(Source, frozen=True, kw_only=True):
    """It cannot wait for a slow reader. Machines whose settings are equal share one sensor."""

    exclusive: ClassVar[bool] = True
    reports_silence: ClassVar[bool] = True
    may_send_bursts: ClassVar[bool] = False

    def read(self, sensor: SharedSensor, stop: threading.Event) -> None:
        """Feeds `sensor` until `stop`. An error is reported as trouble, and it is then called again."""
        raise NotImplementedError

    def open(self, sensor: SharedSensor, services: Services) -> Release:
        return services.run(f"The {self.kind} source", partial(self.read, sensor), sensor.trouble)

    def burst_interval_s(self, asset: Asset) -> float | None:
        """The model's `every` does not count: one learned from snapshots may well score a stream."""
        return asset.told.every if self.may_send_bursts else None

    def silence_limit_s(self, asset: Asset) -> float:
        return silence_after(self.burst_interval_s(asset) or 1 / (asset.facts.rate or math.inf))


class RecordedSource(Source, frozen=True, kw_only=True):
    """Files, which each machine reads for itself and no faster than it scores them."""

    def open(self, receiver: Receiver, limit: ReaderLimit, services: Services) -> Release:
        raise NotImplementedError


def silence_after(interval_s: float) -> float:
    return max(MISSED_INTERVALS * interval_s, CONTINUOUS_SILENCE_S)
