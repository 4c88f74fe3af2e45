"""Takes a changed config or model while the agent runs. A bad one is refused, and the old one goes on.

A model that was never loaded is no such change: its machines are in trouble, and it is tried until it loads.

Files are read on the worker's thread, and the change is made on the scoring loop, between two blocks.
"""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge_agent.config.loading import load_config
from edge_agent.config.settings import Config
from edge_agent.daemon.fleet import Fleet
from edge_agent.daemon.machine import Machine, MachineServices
from edge_agent.daemon.models import Loaded, Models, load_or_explain
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.tasks import explain

WATCH_MODELS_EVERY_S = 2.0
CONFIG = "The config"

Change = Callable[[], None]

log = logging.getLogger(__name__)


class Reloader:
    """`follow` is told of each config that has been taken, and of the machines that are gone."""

    def __init__(
        self, fleet: Fleet, services: MachineServices, follow: Callable[[Config, list[str]], None]
    ) -> None:
        self.reloads = 0
        self.troubles: dict[str, str] = {}
        self._fleet, self._inbox, self._worker, self._follow = fleet, services.inbox, services.worker, follow
        self._models = Models()
        self._watched_s = 0.0

    def start(self, config: Config) -> None:
        self._config = config
        self._take(config, self._load_models(config))

    def reload(self, path: Path) -> None:
        self._worker.add("reload", partial(self._attempt, path))

    def tick(self, now_s: float) -> None:
        if now_s - self._watched_s >= WATCH_MODELS_EVERY_S and self._worker.idle:
            self._watched_s = now_s
            missing = [machine for machine in self._fleet.machines.values() if machine.choice.missing]
            baselines = {each: path for each in missing if (path := each.choice.missing_baseline)}
            paths = {each.settings.model for each in missing if each not in baselines and each.settings.model}
            self._worker.add("watch the models", partial(self._watch_models, paths, baselines))

    def _watch_models(self, missing: set[Path], missing_baselines: dict[Machine, Path]) -> None:
        for machine, path in missing_baselines.items():
            self._inbox.call(partial(machine.retry_baseline, path, load_or_explain(path)))
        for path in missing.union(self._models.changed(_model_paths(self._config))):
            self._inbox.call(partial(self._offer_model, path, load_or_explain(path, self._models.load)))

    def _offer_model(self, path: Path, loaded: Loaded) -> None:
        offer = partial(self._fleet.offer_model, path, loaded)
        self._change(f"The model {path}", offer, is_news=isinstance(loaded, Model))

    def _read_config(self, path: Path) -> Change:
        config, running = load_config(path, is_reload=True), self._config
        fixed = [(each.agent, each.state_dir, each.mqtt is None) for each in (config, running)]
        if fixed[0] != fixed[1]:
            raise StethosError(
                "`agent`, `state_dir` and whether there is a broker are fixed", "Restart the agent"
            )
        models, known = self._load_models(config), set(_model_paths(running))
        for path, loaded in models.items():
            if isinstance(loaded, StethosError) and path not in known:
                raise StethosError(str(loaded), "Or correct `model` in the config")
        return partial(self._take, config, models)

    def _load_models(self, config: Config) -> dict[Path, Loaded]:
        return {path: load_or_explain(path, self._models.load) for path in _model_paths(config)}

    def _take(self, config: Config, models: dict[Path, Loaded]) -> None:
        gone = self._fleet.configure(config, models)
        self._config = config
        self._follow(config, gone)
        self._fleet.retire(gone)
        self.troubles.clear()
        for path, loaded in models.items():
            if isinstance(loaded, StethosError):
                self._offer_model(path, loaded)

    def _attempt(self, path: Path) -> None:
        try:
            self._inbox.call(partial(self._change, CONFIG, self._read_config(path)))
        except Exception as error:
            self._inbox.call(partial(self._refuse, CONFIG, explain(error)))

    def _change(self, what: str, change: Change, *, is_news: bool = True) -> None:
        try:
            change()
        except StethosError as error:
            self._refuse(what, error)
            return
        if is_news:
            self.reloads += 1
            self.troubles.pop(what, None)
            log.info("%s was reloaded", what)

    def _refuse(self, what: str, reason: StethosError) -> None:
        self.troubles[what] = f"{what} was not reloaded, and the old one is still in use: {reason}"


def _model_paths(config: Config) -> list[Path]:
    return list(dict.fromkeys(machine.model for machine in config.machines.values() if machine.model))
