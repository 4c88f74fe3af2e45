"""Decides when a machine's signal is captured: for the waterfall, an alarm or an open page."""

import math
import time
import zlib
from functools import partial

from edge_agent.pipeline import Pipeline
from edge_agent.pipeline.capture import CAPTURE_S, Excerpt
from edge_agent.store.evidence import KEEP_EVIDENCE
from edge_agent.store.pending_capture import PendingCapture
from edge_agent.store.spectra import STEPS_S
from edge_agent.store.storage import Storage
from edge_agent.store.waveform_buffer import WaveformBuffer

# Machines take turns, so that few of them hold their seconds of signal at once.
TURN_S = 2.0
WATCHED_FOR_S = 15.0


class CaptureTaker:
    """It belongs to the scoring loop."""

    def __init__(self, machine: str, storage: Storage, signal: WaveformBuffer) -> None:
        self._machine, self._storage, self._signal = machine, storage, signal
        self._episodes: list[str] = []
        self._saved_s: float | None = None
        self._watched_until_s = self._turn_s = -math.inf

    def want(self, episode: str) -> None:
        """When a whole plant alarms at once, those whose signal must first be gathered take turns."""
        if not self._episodes:
            self._turn_s = -math.inf if self._signal.held_s >= CAPTURE_S else self._storage.next_turn_s()
        self._episodes.append(episode)

    def end(self, episode: str) -> None:
        """If its turn has yet to come, that would no longer show what raised the alarm."""
        if episode in self._episodes and time.monotonic() < self._turn_s:
            self._episodes.remove(episode)

    def watch(self, pipeline: Pipeline) -> Excerpt | None:
        """What there is now. For a while the signal is then kept long enough for the full resolution."""
        self._watched_until_s = time.monotonic() + WATCHED_FOR_S
        return self._excerpt(pipeline)

    def observe(self, pipeline: Pipeline) -> bool:
        """Returns whether the signal must be kept for a capture."""
        signal, is_continuous = self._signal, pipeline.monitor.continuous
        if signal.end_s is None:
            return False
        machines = self._storage.spectra.machines
        every_s = max(STEPS_S[0], TURN_S * machines)
        if self._saved_s is None:
            turn_s = TURN_S * (zlib.crc32(self._machine.encode()) % machines) * is_continuous
            self._saved_s = signal.end_s - every_s + turn_s
        is_due = abs(signal.end_s - self._saved_s) >= every_s
        now_s = time.monotonic()
        # An overloaded agent breaks every stream at once, and a capture of each would overload it further.
        has_turn = now_s >= self._turn_s
        is_ready = signal.held_s >= CAPTURE_S or (signal.is_broken and (has_turn or not is_continuous))
        if (is_due or self._episodes) and is_ready:
            self.save(pipeline)
        in_snapshot = not (is_continuous or signal.is_broken)
        return is_due or in_snapshot or (has_turn and bool(self._episodes)) or now_s < self._watched_until_s

    def save(self, pipeline: Pipeline) -> None:
        if not (excerpt := self._excerpt(pipeline)):
            self._episodes.clear()  # what follows a dead sensor is not what raised the alarm
            return
        storage, self._saved_s = self._storage, excerpt.time_s
        storage.add_spectra(self._machine, pending := PendingCapture(excerpt))
        while self._episodes:
            save = partial(storage.evidence.save_capture, self._machine, self._episodes.pop(), pending)
            storage.disk.add(KEEP_EVIDENCE, save, pending.size_bytes)

    def _excerpt(self, pipeline: Pipeline) -> Excerpt | None:
        signal = self._signal
        if not (signal.stream and signal.end_s is not None and signal.held_s):
            return None
        pieces = signal.latest(CAPTURE_S)
        return Excerpt.of(pipeline, signal.stream, pieces, signal.end_s, with_waveform=signal.makes_clips)
