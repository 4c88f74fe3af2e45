"""Remembers a machine's latest signal and features, and makes evidence of them when an alarm is raised."""

from collections import deque
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from edge_agent.control import Spectrogram
from edge_agent.daemon.chores import Chores
from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.facts import Facts
from edge_agent.model.features import FeatureRecording, FeatureSet
from edge_agent.monitor.events import AlarmKind, Event, Transition
from edge_agent.monitor.reference import STOPPED
from edge_agent.pipeline import Pipeline, Reading
from edge_agent.signal import Block, Floats, Gap, Stream
from edge_agent.store.evidence import Evidence

CLIP_BEFORE_S = 10.0
CLIP_AFTER_SHARE = 0.5
RECENT_WINDOWS = 120
RUN_UP_WINDOWS = 40
FEWEST_RUN_UP_WINDOWS = 7
EPISODE_WINDOWS = 150
SAVE_EVERY_WINDOWS = 30
KEEP_EVIDENCE = "keep evidence"


@dataclass(slots=True)
class _Sequel:
    """The part of a clip that follows the alarm."""

    episode: str
    wanted_bytes: float
    pieces: list[Floats] = field(default_factory=list)


class Tape:
    """The latest unbroken stretch of the waveform, up to `CLIP_BEFORE_S` or `budget_bytes`."""

    def __init__(self, machine: str, evidence: Evidence, chores: Chores) -> None:
        self.budget_bytes = 0.0
        self._machine, self._evidence, self._chores = machine, evidence, chores
        self._stream: Stream | None = None
        self._pieces: deque[Floats] = deque()
        self._size_bytes = 0
        self._broken = False
        self._sequels: list[_Sequel] = []

    def hear(self, item: Block | Gap) -> None:
        """What came before a gap stays until the next block, since a snapshot is judged at its end."""
        if isinstance(item, Gap):
            self._broken = True
            return
        if self._broken or item.stream != self._stream:
            self.erase()
            self._stream, self._broken = item.stream, False
        self._pieces.append(item.samples)
        self._size_bytes += item.samples.nbytes
        for sequel in self._sequels:
            sequel.pieces.append(item.samples)
            sequel.wanted_bytes -= item.samples.nbytes

    def keep(self, episode: str) -> None:
        if self._pieces:
            self._save(episode, list(self._pieces))
            self._sequels.append(_Sequel(episode, CLIP_AFTER_SHARE * self._limit_bytes()))

    def trim(self) -> None:
        """Called once the alarms that a block raises have had their share of it."""
        if self._sequels:
            self._end_sequels(all_of_them=self._broken)
        limit_bytes = self._limit_bytes()
        while self._pieces and self._size_bytes - self._pieces[0].nbytes >= limit_bytes:
            self._size_bytes -= self._pieces.popleft().nbytes
        if self._size_bytes > 2 * limit_bytes:
            oldest = self._pieces.popleft()
            tail = oldest[-max(int(len(oldest) * limit_bytes / oldest.nbytes), 1) :].copy()
            self._pieces.appendleft(tail)
            self._size_bytes -= oldest.nbytes - tail.nbytes

    def erase(self) -> None:
        self._end_sequels(all_of_them=True)
        self._pieces.clear()
        self._size_bytes = 0

    def _limit_bytes(self) -> float:
        if self._stream is None:
            return 0.0
        return min(
            4 * len(self._stream.channels) * (self._stream.rate_hz or 0) * CLIP_BEFORE_S, self.budget_bytes
        )

    def _end_sequels(self, *, all_of_them: bool) -> None:
        for sequel in [each for each in self._sequels if all_of_them or each.wanted_bytes <= 0]:
            self._sequels.remove(sequel)
            if sequel.pieces:
                self._save(sequel.episode, sequel.pieces)

    def _save(self, episode: str, pieces: list[Floats]) -> None:
        assert self._stream is not None
        write = partial(self._evidence.add_to_clip, self._machine, episode, self._stream, pieces)
        self._chores.add(KEEP_EVIDENCE, write, sum(piece.nbytes for piece in pieces))


class _Windows:
    """The latest windows, in arrays that never grow."""

    def __init__(self, front_end: FrontEnd, room: int) -> None:
        self.front_end = front_end
        self.count = 0
        self.features = np.empty((room, front_end.feature_count), np.float32)
        self.times_s = np.empty(room)
        self.suspect = np.empty(room, bool)

    def add(self, features: Floats, time_s: float, suspect: bool) -> None:
        row = self.count % len(self.times_s)
        self.features[row], self.times_s[row], self.suspect[row] = features, time_s, suspect
        self.count += 1

    def latest(self, most: int) -> list[int]:
        """Their rows, oldest first."""
        room = len(self.times_s)
        return [index % room for index in range(max(self.count - min(most, room), 0), self.count)]


@dataclass(slots=True)
class _Case:
    """The windows of an open episode. Where the model saw a change, only those that show it."""

    episode: str
    facts: Facts
    windows: _Windows
    suspects_only: bool
    saved_count: int = 0


class Notebook:
    """The latest features, and those of each open episode."""

    def __init__(self, machine: str, evidence: Evidence, chores: Chores) -> None:
        self._machine, self._evidence, self._chores = machine, evidence, chores
        self._recent: _Windows | None = None
        self._cases: dict[AlarmKind, _Case] = {}

    def note(self, reading: Reading, pipeline: Pipeline) -> None:
        front_end = pipeline.front_end
        if front_end is None or len(reading.features) != front_end.feature_count:
            return
        if self._recent is None or self._recent.front_end is not front_end:
            self.close()
            self._recent = _Windows(front_end, RECENT_WINDOWS)
        running = reading.label != STOPPED
        suspect = running and (reading.score or 0.0) > (pipeline.score_limit or 0.0)
        self._recent.add(reading.features, reading.time_s, suspect)
        for case in self._cases.values():
            if case.windows.count < EPISODE_WINDOWS and (suspect if case.suspects_only else running):
                case.windows.add(reading.features, reading.time_s, suspect)
                if case.windows.count % SAVE_EVERY_WINDOWS == 0:
                    self._save(case)

    def open(self, alarm: AlarmKind, episode: str, facts: Facts) -> None:
        if alarm is not AlarmKind.SENSOR and self._recent:
            self._cases[alarm] = _open_case(episode, facts, self._recent)
            self._save(self._cases[alarm])

    def follow(self, event: Event) -> None:
        if (case := self._cases.get(event.alarm)) and case.episode == event.episode:
            self._save(case)
            if event.state is Transition.CLEARED:
                del self._cases[event.alarm]

    def close(self) -> None:
        while self._cases:
            self._save(self._cases.popitem()[1])

    def spectrogram(self) -> list[Spectrogram]:
        recent = self._recent
        if recent is None or not isinstance(recent.front_end, SignalFrontEnd):
            return []
        rows = recent.latest(RECENT_WINDOWS)
        return [
            Spectrogram(
                channel=group.channel.number,
                times_s=recent.times_s[rows].round(3).tolist(),
                frequencies_hz=recent.front_end.band_edges_hz(group.kind)[1:-1].round(1).tolist(),
                levels_db=recent.features[rows, group.features].astype(float).round(1).tolist(),
            )
            for group in recent.front_end.groups()
            if group.channel and group.kind == "steady"
        ]

    def _save(self, case: _Case) -> None:
        windows = case.windows
        if windows.count == case.saved_count:
            return
        case.saved_count = windows.count
        rows = slice(windows.count)
        recording = FeatureRecording(case.episode, windows.features[rows], windows.times_s[rows])
        features = FeatureSet(windows.front_end, [recording], case.facts)
        self._chores.add(
            KEEP_EVIDENCE, partial(self._evidence.save_features, self._machine, case.episode, features)
        )


def _open_case(episode: str, facts: Facts, recent: _Windows) -> _Case:
    suspects = [row for row in recent.latest(RUN_UP_WINDOWS) if recent.suspect[row]]
    suspects_only = len(suspects) > FEWEST_RUN_UP_WINDOWS / 2
    windows = _Windows(recent.front_end, EPISODE_WINDOWS)
    for row in suspects if suspects_only else recent.latest(FEWEST_RUN_UP_WINDOWS):
        windows.add(recent.features[row], recent.times_s[row], recent.suspect[row])
    return _Case(episode, facts, windows, suspects_only)
