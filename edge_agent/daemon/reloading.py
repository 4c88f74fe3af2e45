"""Takes a changed config or model while the agent runs. A bad one is refused, and the old one goes on.

Files are read on the worker's thread, and the change is made on the scoring loop, between two blocks.
"""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path

from edge_agent.config import Config, load_config
from edge_agent.daemon.chores import Chores, explain
from edge_agent.daemon.fleet import Fleet
from edge_agent.daemon.inbox import Inbox
from edge_agent.daemon.models import Models
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model

WATCH_MODELS_EVERY_S = 2.0
CONFIG = "The config"

Change = Callable[[], None]

log = logging.getLogger(__name__)


class Reloader:
    """`follow` is told of each config that has been taken."""

    def __init__(self, fleet: Fleet, inbox: Inbox, worker: Chores, follow: Callable[[Config], None]) -> None:
        self.reloads = 0
        self.troubles: dict[str, str] = {}
        self._fleet, self._inbox, self._worker, self._follow = fleet, inbox, worker, follow
        self._models = Models()
        self._watched_s = 0.0

    def start(self, config: Config) -> None:
        self._config = config
        self._take(config, self._load_models(config))

    def reload(self, path: Path) -> None:
        self._worker.add("reload", partial(self._attempt, CONFIG, partial(self._read_config, path)))

    def tick(self, now_s: float) -> None:
        if now_s - self._watched_s >= WATCH_MODELS_EVERY_S and self._worker.idle:
            self._watched_s = now_s
            self._worker.add("watch the models", self._watch_models)

    def _watch_models(self) -> None:
        for path in self._models.changed(_model_paths(self._config)):
            self._attempt(f"The model {path}", partial(self._read_model, path))

    def _read_model(self, path: Path) -> Change:
        return partial(self._fleet.swap_model, path, self._models.load(path))

    def _read_config(self, path: Path) -> Change:
        config, running = load_config(path), self._config
        fixed = [(each.agent, each.state_dir, each.mqtt is None) for each in (config, running)]
        if fixed[0] != fixed[1]:
            raise StethosError(
                "`agent`, `state_dir` and whether there is a broker are fixed", "Restart the agent"
            )
        return partial(self._take, config, self._load_models(config))

    def _load_models(self, config: Config) -> dict[Path, Model]:
        return {path: self._models.load(path) for path in _model_paths(config)}

    def _take(self, config: Config, models: dict[Path, Model]) -> None:
        self._fleet.configure(config, models)
        self._config = config
        self._follow(config)
        self.troubles.clear()

    def _attempt(self, what: str, read: Callable[[], Change]) -> None:
        try:
            self._inbox.call(partial(self._change, what, read()))
        except Exception as error:
            self._inbox.call(partial(self._refuse, what, explain(error)))

    def _change(self, what: str, change: Change) -> None:
        try:
            change()
        except StethosError as error:
            self._refuse(what, str(error))
        else:
            self.reloads += 1
            self.troubles.pop(what, None)
            log.info("%s was reloaded", what)

    def _refuse(self, what: str, reason: str) -> None:
        self.troubles[what] = f"{what} was not reloaded, and the old one is still in use: {reason}"


def _model_paths(config: Config) -> list[Path]:
    return list(dict.fromkeys(machine.model for machine in config.machines.values() if machine.model))
