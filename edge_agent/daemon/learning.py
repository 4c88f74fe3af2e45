"""One machine's live learning, and the file in which it outlives a restart."""

import copy
from contextlib import suppress
from functools import partial
from pathlib import Path

from edge_agent.daemon.chores import Chores
from edge_agent.errors import StethosError
from edge_agent.facts import Facts
from edge_agent.model.features import SUFFIX, FeatureSet
from edge_agent.model.learner import Learner, LearningProgress

KEEP_PROGRESS = "keep what a baseline has learned so far"
SAVES = 20
SAVE_EVERY_S = (10.0, 600.0)


class LiveLearning:
    """`saved` is the progress that the file holds. `note` says what became of the last attempt."""

    def __init__(self, folder: Path, saved: LearningProgress | None, disk: Chores) -> None:
        self.saved = saved
        self.learner: Learner | None = None
        self.fitting = False
        self.note: str | None = None
        self._path = folder / f"learning{SUFFIX}"
        self._disk = disk

    @property
    def progress(self) -> LearningProgress | None:
        return self.learner.progress if self.learner else self.saved

    def start(self, progress: LearningProgress) -> None:
        self.saved, self.learner, self.fitting, self.note = progress, None, False, None

    def start_again(self) -> None:
        if self.progress:
            self.start(self.progress.anew())

    def end(self, note: str | None = None) -> None:
        self.saved, self.learner, self.fitting, self.note = None, None, False, note
        self._disk.add(KEEP_PROGRESS, partial(self._path.unlink, missing_ok=True))

    def learner_for(self, facts: Facts) -> Learner | None:
        """The same one for as long as the samples mean the same."""
        if self.saved and self.learner is None:
            heard = None
            with suppress(StethosError, OSError):
                heard = FeatureSet.load(self._path) if self.saved.windows else None
            if self.saved.windows and not (heard and _sensor_part(heard.facts) == _sensor_part(facts)):
                self.start(self.saved.anew())
                heard, self.note = (
                    None,
                    "Learning has begun again: its progress was lost, or its sensor has changed.",
                )
            self.learner = Learner(copy.deepcopy(self.saved), facts, heard)
        if self.learner:
            self.learner.facts = facts
        return self.learner

    def save(self, *, only_if_due: bool = False) -> None:
        if not (self.learner and self.saved) or self.learner.progress.windows == self.saved.windows:
            return
        progress = self.learner.progress
        every_s = min(max(progress.wanted_s / SAVES, SAVE_EVERY_S[0]), SAVE_EVERY_S[1])
        if only_if_due and abs(progress.done_s - self.saved.done_s) < every_s:
            return
        if heard := self.learner.heard():
            self.saved = copy.deepcopy(progress)
            self._disk.add(KEEP_PROGRESS, partial(_write, heard, self._path), heard.features.nbytes)


def _sensor_part(facts: Facts) -> tuple[object, ...]:
    return facts.rate, facts.channel, facts.unit, facts.scale


def _write(heard: FeatureSet, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    heard.save(unfinished := path.with_suffix(".unfinished"))
    unfinished.replace(path)
