"""`stethos dataset`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from edge_agent.cli.config_option import DEFAULT_CONFIG, ConfigFile
from edge_agent.config.loading import load_config
from edge_agent.monitor.reference import NORMAL
from edge_agent.store.labelled import write_dataset


def dataset(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The dataset to write, or to add to.")],
    config: ConfigFile = DEFAULT_CONFIG,
    machine: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this machine's alarms. May repeat.")
    ] = None,
) -> None:
    """Turn labelled alarms and the healthy features of their model into a dataset for `train`."""
    settings = load_config(config)
    written = write_dataset(settings, machine or [], out)
    print(f"Wrote {out} for {', '.join(written.machines)}")
    print(f"  {NORMAL}: {written.healthy_windows:,} windows, and {written.alarms[NORMAL]} false alarm(s)")
    for label, count in written.alarms.items():
        if label != NORMAL:
            print(f"  {label}: {count} alarm(s)")
    for note in written.notes:
        print(note)
    watched = settings.machines[written.machines[0]].model
    print(f"Next: {shlex.join(['stethos', 'train', str(out), '--out', str(watched or 'MODEL')])}")
    print("The running agent then takes it." if watched else "Then set `model` in the config, and reload.")
