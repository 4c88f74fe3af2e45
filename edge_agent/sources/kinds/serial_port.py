"""The `serial` source."""

import threading
from pathlib import Path
from typing import Annotated, Self

import serial
from msgspec import Meta
from msgspec.structs import replace

from edge_agent.errors import StethosError
from edge_agent.sources.source import Text
from edge_agent.sources.streams.blocks import SharedSensor
from edge_agent.sources.streams.reading import EndOfStream, read_stream
from edge_agent.sources.streams.wire_source import WireSource


class SerialSource(WireSource, frozen=True, kw_only=True, tag="serial"):
    """A sensor on a serial port."""

    port: Annotated[Text, Meta(description="The device; names in /dev/serial/by-id survive a reboot")]
    baud: Annotated[int, Meta(ge=50, le=20_000_000, description="Bits per second")] = 115_200

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format != "text" and not self.sync:
            raise ValueError("binary data on a serial port needs `sync`, to find where a sample starts")

    def located(self, folder: Path) -> Self:
        return replace(self, port=str(folder / self.port))

    def read(self, sensor: SharedSensor, stop: threading.Event) -> None:
        name = f"Serial port {self.port}"
        try:
            port = serial.Serial(self.port, self.baud, exclusive=True)
        except (serial.SerialException, ValueError) as error:
            raise StethosError(
                f"{name} cannot be opened: {getattr(error.__context__, 'strerror', None) or error}",
                "See `stethos devices`; the port must be free, and this user in the group `dialout`",
            ) from error
        with port:
            try:
                read_stream(name, port.fileno(), self.decoder(joins_midway=True), sensor, stop)
            except (EndOfStream, OSError) as error:
                raise StethosError(f"{name} has gone", "Check its cable") from error
