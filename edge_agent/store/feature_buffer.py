"""Remembers a machine's latest features, and keeps those of each open episode."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from edge_agent.asset import Facts
from edge_agent.dsp.frontend import FrontEnd
from edge_agent.model.features import FeatureRecording, FeatureSet
from edge_agent.monitor.events import AlarmKind, Event, Transition
from edge_agent.monitor.reference import STOPPED
from edge_agent.pipeline import Pipeline, Reading
from edge_agent.pipeline.spectra import Spectrogram, spectrograms
from edge_agent.store.evidence import KEEP_EVIDENCE
from edge_agent.store.storage import Storage

RECENT_WINDOWS = 120
RUN_UP_WINDOWS = 40
FEWEST_RUN_UP_WINDOWS = 7
EPISODE_WINDOWS = 150
SAVE_EVERY_WINDOWS = 30


class _WindowRing:
    """The latest windows, in an array that never grows."""

    def __init__(self, front_end: FrontEnd, room: int) -> None:
        self.front_end = front_end
        self.count = 0
        fields = [("features", "f4", (front_end.feature_count,)), ("time_s", "f8"), ("context", "f4", (3,))]
        self._windows = np.empty(room, [*fields, ("suspect", bool)])

    def add(self, window: tuple[object, ...] | np.void) -> None:
        self._windows[self.count % len(self._windows)] = window
        self.count += 1

    def latest(self, most: int) -> np.ndarray:
        """A copy, oldest first."""
        first = max(self.count - min(most, len(self._windows)), 0)
        return self._windows.take(range(first, self.count), mode="wrap")

    def recording(self, name: str) -> FeatureRecording:
        windows = self.latest(self.count)
        return FeatureRecording.of(name, windows["features"], windows["time_s"], windows["context"])


@dataclass(slots=True)
class _EpisodeWindows:
    """The windows of an open episode. Where the model saw a change, only those that show it."""

    episode: str
    facts: Facts
    windows: _WindowRing
    suspects_only: bool
    write: Callable[[FeatureSet], None]
    saved_count: int = 0
    unwritten: deque[FeatureSet] = field(default_factory=lambda: deque(maxlen=1))

    def write_latest(self) -> None:
        """On the disk's thread. While that is behind, this is one task for all the saves that wait."""
        if self.unwritten:
            self.write(self.unwritten.pop())


class FeatureBuffer:
    def __init__(self, machine: str, storage: Storage) -> None:
        self._machine, self._storage = machine, storage
        self._recent: _WindowRing | None = None
        self._open: dict[AlarmKind, _EpisodeWindows] = {}

    def note(self, reading: Reading, pipeline: Pipeline) -> None:
        front_end = pipeline.front_end
        if front_end is None or len(reading.features) != front_end.feature_count:
            return
        if self._recent is None or self._recent.front_end is not front_end:
            self.close()
            self._recent = _WindowRing(front_end, RECENT_WINDOWS)
        running = reading.label != STOPPED
        suspect = running and (reading.score or 0.0) > (pipeline.score_limit or 0.0)
        self._recent.add(window := (reading.features, reading.time_s, reading.context.stored, suspect))
        for each in self._open.values():
            if each.windows.count < EPISODE_WINDOWS and (suspect if each.suspects_only else running):
                each.windows.add(window)
                if each.windows.count % SAVE_EVERY_WINDOWS == 0:
                    self._save(each)

    def open(self, alarm: AlarmKind, episode: str, facts: Facts) -> None:
        if alarm is AlarmKind.SENSOR or not self._recent:
            return
        run_up, windows = (
            self._recent.latest(RUN_UP_WINDOWS),
            _WindowRing(self._recent.front_end, EPISODE_WINDOWS),
        )
        suspects_only = bool(run_up["suspect"].sum() > FEWEST_RUN_UP_WINDOWS / 2)
        for window in run_up[run_up["suspect"]] if suspects_only else run_up[-FEWEST_RUN_UP_WINDOWS:]:
            windows.add(window)
        write = partial(self._storage.evidence.save_features, self._machine, episode)
        self._open[alarm] = _EpisodeWindows(episode, facts, windows, suspects_only, write)
        self._save(self._open[alarm])

    def follow(self, event: Event) -> None:
        if (kept := self._open.get(event.alarm)) and kept.episode == event.episode:
            self._save(kept)
            if event.state is Transition.CLEARED:
                del self._open[event.alarm]

    def close(self) -> None:
        while self._open:
            self._save(self._open.popitem()[1])

    def spectrogram(self) -> list[Spectrogram]:
        return spectrograms(self._recent.front_end, self._recent.recording("")) if self._recent else []

    def _save(self, kept: _EpisodeWindows) -> None:
        if kept.windows.count > kept.saved_count:
            kept.saved_count = kept.windows.count
            recordings = [kept.windows.recording(kept.episode)]
            kept.unwritten.append(FeatureSet(kept.windows.front_end, recordings, kept.facts))
            self._storage.disk.add(KEEP_EVIDENCE, kept.write_latest)
