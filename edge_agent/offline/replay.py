"""Runs recordings through the real pipeline, as one timeline of one machine."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator

import msgspec

from edge_agent.dsp.conform import match_channels
from edge_agent.dsp.health import Symptom
from edge_agent.dsp.velocity import TOP_HZ
from edge_agent.errors import StethosError, encodable
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.model.bundle import Model
from edge_agent.model.scoring import MAX_SCORE
from edge_agent.monitor.events import Event, MachineState
from edge_agent.monitor.reference import NORMAL, STOPPED, UNKNOWN
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.offline.extraction import FLAW_REPAIRS
from edge_agent.pipeline import Pipeline, Reading
from edge_agent.signal import Block, Gap
from edge_agent.sources.recordings import Recording, timeline


class RecordingResult(msgspec.Struct, frozen=True, tag="recording"):
    """It depends on the recording and the model alone. Without a model there is no score."""

    recording: str
    score: float | None
    label: str
    windows: int
    velocity_rms_mm_s: float | None


class Tally:
    """Sums up the windows of one recording, in constant memory."""

    def __init__(self) -> None:
        self._labels: Counter[str] = Counter()
        # Scores add up as logarithms, so that one bang does not outweigh the rest of a recording.
        self._log_scores = 0.0
        self._velocity_squares = 0.0
        self._velocities = 0

    def add(self, label: str, score: float | None, velocity_mm_s: float | None = None) -> None:
        self._labels[label] += 1
        if label != STOPPED:
            self._log_scores += math.log(max(score or 0.0, 1e-6))
        if velocity_mm_s is not None:
            self._velocity_squares += velocity_mm_s**2
            self._velocities += 1

    @property
    def windows(self) -> int:
        return self._labels.total()

    def result(self, recording: str, score_limit: float | None) -> RecordingResult:
        running = self.windows - self._labels[STOPPED]
        # A stop is not a fault, so it ranks with the healthy rather than by its distance from them.
        score = math.exp(self._log_scores / running) if running else 0.0
        suspects = Counter(
            {label: count for label, count in self._labels.items() if label not in (NORMAL, STOPPED)}
        )
        if 2 * running < self.windows:
            label = STOPPED
        elif score_limit is None or score <= score_limit:
            label = NORMAL
        else:
            label = suspects.most_common(1)[0][0] if suspects else UNKNOWN
        velocity = (
            round(math.sqrt(self._velocity_squares / self._velocities), 3) if self._velocities else None
        )
        return RecordingResult(recording, score_limit and round(score, 5), label, self.windows, velocity)


class Replay:
    def __init__(self, machine: str, model: Model | None, facts: Facts, alarms: AlarmSettings) -> None:
        self.pipeline = Pipeline(machine, model=model, facts=facts, alarms=alarms)
        self._model = model
        self._facts = facts
        self.on_reading: Callable[[Reading], None] = lambda reading: None
        self._last: RecordingResult | None = None
        self._measured_velocity = False

    def run(self, paths: list[str]) -> Iterator[Event | RecordingResult]:
        """Each recording's events as they happen, and then its result."""
        remembered = self._model.manifest.facts if self._model else NOT_TOLD
        rows = bool(self._model and self._model.rows)
        for recording, items in timeline(paths, self._facts, remembered=remembered, rows=rows):
            self.pipeline.set_plant_state(None, recording.rpm)
            with StethosError.about(recording.path):
                self._check_quantities(recording)
                yield from self._play(encodable(recording.path), items)

    def cautions(self) -> Iterator[str]:
        """Why the lack of an alarm, so far, may not mean health."""
        facts, last = self.pipeline.facts, self._last
        if not self._model:
            yield "No model was given, so no change from healthy running could be seen."
            if not self._measured_velocity:
                yield f"Velocity was not judged: it needs --unit, {2 * TOP_HZ} Hz and a second of signal."
        if facts.bearing and not self.pipeline.rpm:
            yield "The bearing was not judged: it needs --rpm."
        if last and last.label not in (NORMAL, STOPPED) and self.pipeline.state is MachineState.NORMAL:
            yield "The last recording is not normal, but the change is too brief or too small for an alarm."

    def _check_quantities(self, recording: Recording) -> None:
        """A model of accelerations would score volts or mm/s as readily, and wrongly."""
        if not self._model:
            return
        front_end = self._model.manifest.front_end
        columns = match_channels(recording.stream, front_end, picked_by_user=bool(self._facts.channel))
        for wanted, column in zip(front_end.channels, columns, strict=True):
            found = recording.calibrations[column]
            if wanted.unit and found.own_unit and not found.unit:
                raise StethosError(
                    f"channel {recording.stream.channels[column].number} is in {found.own_unit}, "
                    f"but the model knows it in {wanted.unit}",
                    "Export it as an acceleration, or convert a voltage or counts with --unit and --scale",
                )

    def _play(self, path: str, items: Iterable[Block | Gap]) -> Iterator[Event | RecordingResult]:
        tally, flat_spans = Tally(), 0
        for item in items:
            readings, events, flaws = self.pipeline.feed(item)
            for symptom, column in flaws:
                flat_spans += symptom is Symptom.FLAT
                if symptom is Symptom.NOT_FINITE and not (self._model and self._model.rows):
                    channel = self.pipeline.channels[column].number
                    raise StethosError(f"channel {channel} {symptom.value}", FLAW_REPAIRS[symptom])
            for reading in readings:
                tally.add(reading.label, reading.score, reading.velocity_mm_s)
                self.on_reading(reading)
            for event in events:
                yield msgspec.structs.replace(event, recording=path, replay=True)
        self._last = self._result(path, tally, flat_spans)
        self._measured_velocity |= self._last.velocity_rms_mm_s is not None
        yield self._last

    def _result(self, path: str, tally: Tally, flat_spans: int) -> RecordingResult:
        front_end = self.pipeline.front_end
        window_s = front_end.window_s if front_end else 1.0
        if flat_spans > tally.windows * max(window_s, 1.0):
            # A dead sensor must never pass for a healthy machine.
            return RecordingResult(path, self._model and MAX_SCORE, UNKNOWN, tally.windows, None)
        if not tally.windows:
            need = f"one window of {window_s:.3g} s without a gap" if window_s else "one whole row"
            raise StethosError(
                f"it is too short to score, which takes {need}", "Record for longer, or leave it out"
            )
        return tally.result(path, self._model and self._model.manifest.score_limit)
