"""Records from a machine's sensor, for as long as its signal can be trusted."""

import contextlib
import math
import time
from collections.abc import Callable

from edge_agent.commissioning.listening import Ear
from edge_agent.commissioning.recorder import Recorder
from edge_agent.commissioning.trial import Trial
from edge_agent.config import Config, MachineSettings
from edge_agent.errors import StethosError
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.model.bundle import Model
from edge_agent.signal import Block, Gap
from edge_agent.sources.live.items import Finished
from edge_agent.sources.live.settings import FolderSource, IioSource, MqttSource, silence_limit_s
from edge_agent.sources.live.worker import as_error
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
    trial = Trial(name, machine, model=None)
    with Ear(config.mqtt if isinstance(machine.source, MqttSource) else None) as ear, recorder:
        trial.start(ear, remembered)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                _listen(ear, trial, recorder, on_progress)
            trial.end()
            if trial.trouble:
                raise as_error(trial.trouble)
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
    if model.rows:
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


def _listen(ear: Ear, trial: Trial, recorder: Recorder, on_progress: Callable[[], None]) -> None:
    limit_s = (silence_limit_s(trial.machine.source, trial.machine.facts) or math.inf) + OPENING_S
    heard_s = time.monotonic()
    for heard in ear:
        if heard is None:
            if time.monotonic() - heard_s > limit_s:
                raise as_error(ear.link.trouble or f"No data came in {limit_s:g} s. Try `stethos check`")
            continue
        trial.take(heard.item)
        if trial.trouble:
            return
        if isinstance(heard.item, Gap):
            recorder.end_file()
        elif isinstance(heard.item, Block):
            recorder.write(heard.item)
            heard_s = time.monotonic()
            on_progress()
        if recorder.full or isinstance(heard.item, Finished):
            return
