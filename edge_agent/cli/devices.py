"""`stethos devices`"""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from typing import Annotated

import msgspec
import typer
import yaml
from rich.live import Live
from rich.text import Text

from edge_agent.commissioning.inputs import ALIASES, iio_devices, levels, meter, microphones, serial_ports
from edge_agent.errors import StethosError
from edge_agent.sources.kinds import SourceSettings
from edge_agent.sources.kinds.iio import IioSource
from edge_agent.sources.kinds.microphone import MicrophoneSource

FINDERS: dict[str, Callable[[], Sequence[SourceSettings]]] = {
    "Audio inputs": microphones,
    "Serial ports": serial_ports,
    "IIO accelerometers": iio_devices,
}


def devices(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Watch this audio or IIO input's level.")
    ] = None,
    seconds: Annotated[int, typer.Option(min=1, metavar="N", help="How long to watch it.")] = 30,
) -> None:
    """List this computer's inputs, each with its level and the line that puts it in a config."""
    if name:
        accelerometer = IioSource(device=name)
        _watch(accelerometer if accelerometer in iio_devices() else MicrophoneSource(device=name), seconds)
        return
    for title, find in FINDERS.items():
        print(title)
        try:
            sources = find()
        except StethosError as error:
            print(f"  {error}")
            continue
        for source in sources:
            _show(source)
        if not sources:
            print("  none")


def _show(source: SourceSettings) -> None:
    keys = {
        key: value for key, value in msgspec.to_builtins(source).items() if key in ("kind", "device", "port")
    }
    line = yaml.safe_dump(keys, default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True)
    print(f"  source: {line.strip()}", flush=True)
    # Opening a serial port resets some boards, and reading an IIO device changes its settings.
    if isinstance(source, MicrophoneSource):
        try:
            with contextlib.closing(levels(source)) as readings:
                print(*(f"    {line}" for line in meter(next(readings))), sep="\n")
        except StethosError as error:
            print(f"    {error}")
        if source.device in ALIASES:
            print("    an alias for whichever input is there; for a trial only")


def _watch(source: MicrophoneSource | IioSource, seconds: float) -> None:
    deadline_s = time.monotonic() + seconds
    with contextlib.closing(levels(source)) as readings, Live(auto_refresh=False) as live:
        for level in readings:
            live.update(Text("\n".join(meter(level))), refresh=True)
            if time.monotonic() > deadline_s:
                return
