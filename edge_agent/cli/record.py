"""`stethos record`"""

from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from edge_agent.cli.config_option import DEFAULT_CONFIG, ConfigFile
from edge_agent.commissioning.recorder import Recorder
from edge_agent.commissioning.recording import record_machine
from edge_agent.config.loading import load_config
from edge_agent.config.settings import NAME
from edge_agent.errors import StethosError
from edge_agent.recordings import is_stray


def record(
    machine: Annotated[str, typer.Argument(metavar="MACHINE", help="Its name in the config.")],
    label: Annotated[str, typer.Option(metavar="NAME", help="`normal`, or the fault's name.")] = "normal",
    seconds: Annotated[int, typer.Option(min=1, metavar="N", help="Seconds of signal to save.")] = 600,
    out: Annotated[
        Path | None, typer.Option(metavar="DATASET", help="By default recordings/MACHINE.")
    ] = None,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Save a machine's signal in DATASET/LABEL, as `learn` and `train` read it. Ctrl-C ends it early."""
    if not NAME.fullmatch(label) or is_stray(label):
        raise StethosError(f"{label[:80]!r} cannot name a folder of recordings", "Give --label a plain name")
    settings = load_config(config)
    folder = (out or Path("recordings", machine)) / label
    recorder = Recorder(folder, machine, seconds)
    console = Console(stderr=True)
    try:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
            task = progress.add_task("Recording", total=seconds)
            record_machine(
                settings, machine, recorder, lambda: progress.update(task, completed=recorder.seconds)
            )
    finally:
        if recorder.saved:
            print(f"Saved {recorder.seconds:.1f} s in {len(recorder.saved)} file(s) in {folder}")
            print(recorder.level)
