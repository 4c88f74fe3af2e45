"""Which model a machine uses: the config's, or one that it learned live.

- A baseline learned live replaces the model in use, which is kept. Reverting swaps the two.
- When the config's model changes, someone means it to be used, so it takes over in the same way.
"""

import shutil
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.model.collector import FeatureCollector
from edge_agent.signal import Block, Gap
from edge_agent.store.state import Baselines, learned_models


class ModelChoice:
    """`record` is all that needs saving. Learning that a restart interrupts begins again."""

    def __init__(self, state_dir: Path, machine: str, record: Baselines, configured: Model | None) -> None:
        self.record = record
        self.folder = learned_models(state_dir, machine)
        self.trouble: str | None = None
        self.learner: FeatureCollector | None = None
        self.fitting = False
        self._learned: Model | None = None
        self.configure(configured)
        try:
            self._learned = self._load(self.record.current)
        except (StethosError, OSError) as error:
            self.trouble = f"Its learned baseline is out of use: {error}"
            self.record = replace(self.record, current=None)

    @property
    def model(self) -> Model | None:
        return self._learned or self.configured

    @property
    def learning(self) -> bool:
        return self.record.learning_s is not None

    @property
    def full(self) -> bool:
        """Whether the learner has heard all that was asked for."""
        return self.learner is not None and self.learner.seconds >= (self.record.learning_s or 0.0) - 1e-6

    @property
    def can_revert(self) -> bool:
        return self.learning or self.record.current != self.record.earlier

    def configure(self, configured: Model | None) -> None:
        self.configured = configured
        if configured and configured.manifest.sha256 != self.record.configured_digest:
            self.record = replace(self.record, configured_digest=configured.manifest.sha256)
            if self.record.current:
                self._switch(None, None)

    def learn(self, seconds: float | None) -> None:
        """Starts afresh, or with None gives up. The learner itself comes when there is memory for it."""
        self.record = replace(self.record, learning_s=seconds)
        self.learner, self.fitting, self.trouble = None, False, None

    def teach(self, item: Block | Gap) -> None:
        try:
            if self.learner and not self.full:
                self.learner.feed(item)
        except StethosError as error:
            self.fail(str(error))

    def fail(self, reason: str) -> None:
        self.learn(None)
        self.trouble = f"No baseline was learned: {reason}"

    def adopt(self, path: Path, model: Model) -> None:
        self.learn(None)
        self._switch(path.name, model)

    def revert(self) -> None:
        if self.learning:
            self.learn(None)
        elif self.can_revert:
            self._switch(self.record.earlier, self._load(self.record.earlier))
        else:
            raise StethosError("There is no earlier model to go back to", "Learn a baseline first")

    def new_path(self) -> Path:
        return self.folder / f"{datetime.now(UTC):%Y-%m-%dT%H-%M-%S.%f}"

    def _switch(self, name: str | None, model: Model | None) -> None:
        self.record = replace(self.record, current=name, earlier=self.record.current)
        self._learned, self.trouble = model, None

    def _load(self, name: str | None) -> Model | None:
        return Model.load(self.folder / name) if name else None


def remove_unused(folder: Path, record: Baselines) -> None:
    for path in folder.iterdir():
        if path.is_dir() and path.name not in (record.current, record.earlier):
            shutil.rmtree(path)
