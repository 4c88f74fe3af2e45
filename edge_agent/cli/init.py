"""`stethos init`"""

import math
import os
import re
import shlex
import socket
import tempfile
from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer
import yaml

from edge_agent.asset import Facts
from edge_agent.cli.config_option import DEFAULT_CONFIG, ConfigFile
from edge_agent.cli.options import with_facts
from edge_agent.config.loading import load_config
from edge_agent.errors import StethosError
from edge_agent.mqtt.sender import broker_at

TEMPLATE = """\
# `stethos check` tests this file, and `stethos run` runs it. Relative paths start here.
agent: {agent}
state_dir: state
{mqtt}
web: {{port: 8750}}
machines:
  {machine}:
{settings}
    # vibration: medium-rigid    # an ISO 10816-3 class; needs `unit` and `scale`
"""
NO_BROKER = "# mqtt: {host: 127.0.0.1, port: 1883}    # without a broker, alarms stay on the page"


@with_facts
def init(
    config: ConfigFile = DEFAULT_CONFIG,
    machine: Annotated[str, typer.Option(metavar="NAME", help="The first machine.")] = "machine-1",
    device: Annotated[
        str | None, typer.Option(metavar="NAME", help="Its audio input, from `stethos devices`.")
    ] = None,
    folder: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Or a folder to watch; by default a new inbox.")
    ] = None,
    model: Annotated[Path | None, typer.Option(metavar="MODEL", help="Its model, if there is one.")] = None,
    broker: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="The MQTT broker.")] = None,
    *,
    facts: Facts,
) -> None:
    """Write a working config for one machine. An existing file is never replaced."""
    if config.exists():
        raise StethosError(f"{config} exists already", "Edit it, or give --config another name")
    if device and folder:
        raise StethosError("A machine has one source", "Give --device or --folder")
    folder = folder or config.parent / "inbox"
    source = (
        {"kind": "microphone", "device": device}
        if device
        else {"kind": "folder", "path": _seen_from(config, folder)}
    )
    settings = {
        "source": source,
        **({"model": _seen_from(config, model)} if model else {}),
        **msgspec.to_builtins(facts),
    }
    mqtt = broker and dict(zip(("host", "port"), broker_at(broker).endpoint, strict=True))
    text = TEMPLATE.format(
        agent=_flow(re.sub(r"\W+", "-", socket.gethostname().partition(".")[0])[:60].strip("-") or "agent"),
        mqtt=f"mqtt: {_flow(mqtt)}" if mqtt else NO_BROKER,
        machine=_flow(machine),
        settings="\n".join(f"    {key}: {_flow(value)}" for key, value in settings.items()),
    )
    _refuse_if_invalid(text, config)
    config.parent.mkdir(parents=True, exist_ok=True)
    if not device:
        folder.mkdir(parents=True, exist_ok=True)
    config.write_text(text, encoding="utf-8")

    option = f"--config {shlex.quote(str(config))}"
    task = f"listens to {device}" if device else f"reads the recordings saved in {folder}"
    print(f"Wrote {config}. {machine} {task}.")
    print("Next:", f"stethos check {option}", f"stethos run {option}", sep="\n  ")


def _seen_from(config: Path, path: Path) -> str:
    return str(path) if path.is_absolute() else os.path.relpath(path, config.parent.resolve())


def _flow(value: Any) -> str:
    """YAML on one line, quoted wherever the text needs it."""
    line = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, width=math.inf, allow_unicode=True
    )
    return line.strip()[1:-1]


def _refuse_if_invalid(text: str, config: Path) -> None:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as draft:
        print(text, file=draft, flush=True)
        try:
            load_config(draft.name)
        except StethosError as error:
            raise StethosError(error.cause.replace(draft.name, str(config)), error.repair) from None
