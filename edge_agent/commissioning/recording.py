"""Records from a machine's sensor, for as long as its signal can be trusted."""

import contextlib
import math
import time
from collections.abc import Callable

from edge_agent.asset import NOT_TOLD, Facts
from edge_agent.commissioning.recorder import Recorder
from edge_agent.commissioning.sensor_trial import SensorTrial, SensorTrials
from edge_agent.config.settings import Config, MachineSettings
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.signal import Block
from edge_agent.sources.kinds.folder import FolderSource
from edge_agent.sources.kinds.iio import IioSource
from edge_agent.web.client import Client

OPENING_S = 5.0


def record_machine(config: Config, name: str, recorder: Recorder, on_progress: Callable[[], None]) -> None:
    """Ctrl-C keeps what was heard. A flat or clipped signal raises StethosError, and its file is not kept."""
    if name not in config.machines:
        known = ", ".join(list(config.machines)[:12])
        raise StethosError(f"There is no machine {name!r}", f"Give one of {known}")
    machine = config.machines[name]
    if isinstance(machine.source, FolderSource):
        raise StethosError(f"{name} reads files", f"Copy them from {machine.source.path} into the dataset")
    remembered = _remembered(name, machine)
    with SensorTrials(config.mqtt if machine.needs_broker else None) as sensors, recorder:
        trial = sensors.add(name, machine, remembered=remembered)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                _listen(sensors, trial, recorder, on_progress)
            trial.end()
            if trial.trouble:
                raise trial.trouble
        except StethosError as error:
            if machine.source.exclusive and not trial.level.samples and _agent_runs(config):
                raise StethosError(error.cause, "Stop the agent, which may be holding the sensor") from error
            raise


def _agent_runs(config: Config) -> bool:
    with contextlib.suppress(StethosError, OSError):
        return bool(Client(config.state_dir).status())
    return False


def _remembered(name: str, machine: MachineSettings) -> Facts:
    """A model made from these recordings would not remember what the present one does, so the config must."""
    # A config may already name the model that these recordings are meant to make.
    if not (machine.model and machine.model.exists()):
        return NOT_TOLD
    model = Model.load(machine.model)
    if model.manifest.front_end.rows:
        raise StethosError(f"{name} sends rows, not a waveform", "Export a table from where they are kept")
    remembered = model.manifest.facts
    needed = ("channel",) if isinstance(machine.source, IioSource) else ("channel", "unit", "scale")
    missing = [
        f"`{fact}: {list(value) if isinstance(value, tuple) else value}`"
        for fact in needed
        if (value := getattr(remembered, fact)) and not getattr(machine, fact)
    ]
    if missing:
        raise StethosError(
            f"{name} relies on facts that only its present model knows",
            f"Add {' and '.join(missing)} to its config",
        )
    return remembered


def _listen(
    sensors: SensorTrials, trial: SensorTrial, recorder: Recorder, on_progress: Callable[[], None]
) -> None:
    limit_s, began_s = (trial.machine.silence_limit_s or math.inf) + OPENING_S, time.monotonic()
    for taken in sensors:
        if trial.trouble or trial.file_ended:
            return
        if taken and isinstance(item := taken[1], Block):
            recorder.write(item)
            on_progress()
        elif taken:
            recorder.end_file()
        elif time.monotonic() - (trial.machine.heard_s or began_s) > limit_s:
            raise sensors.link.trouble or StethosError(
                f"No data came in {limit_s:g} s", "Try `stethos check`"
            )
        if recorder.full:
            return
