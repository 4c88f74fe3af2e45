"""One machine's monitor: a pure state machine on sample time. This file decides the machine's state.

- The fault and vibration alarms move only while the machine runs and its sensor works. A stop or a dead
  sensor neither clears them nor counts toward clearing them.
- Nothing is `normal` before the first window, once its verdict has expired, with nothing to judge by, or
  while a limit of the physics is passed and its alarm has yet to rise.
"""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec

from edge_agent.dsp.frontend import FrontEnd
from edge_agent.dsp.health import Flaw, Symptom
from edge_agent.dsp.physics import Span
from edge_agent.facts import Facts
from edge_agent.monitor.alarm import When
from edge_agent.monitor.change import ChangeDetector, ChangeState
from edge_agent.monitor.consensus import Consensus
from edge_agent.monitor.detector import Detector, Observation
from edge_agent.monitor.events import AlarmKind, Event, MachineState, Severity
from edge_agent.monitor.impacts import ImpactDetector
from edge_agent.monitor.latch import Latch, Pace
from edge_agent.monitor.lines import LineDetector
from edge_agent.monitor.ranking import announce, severity_of
from edge_agent.monitor.recurrence import RecurrenceDetector, RecurrenceState
from edge_agent.monitor.reference import NORMAL, STOPPED, UNJUDGED, UNKNOWN, Knowledge, Verdict
from edge_agent.monitor.running import Activity, RunningJudge, UsualLevel
from edge_agent.monitor.sensor import SensorJudge
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.monitor.state import restore
from edge_agent.monitor.vibration import VibrationDetector
from edge_agent.signal import Floats

RELEARNED = "The machine is normal by its new model, which is no sign of a repair"
UNWATCHED = "Its cause is no longer watched for, since the config has changed"
CONTRADICTED = ". The plant says that the machine is stopped."
SAVE_EACH_S = 3.0
WORST_FIRST = list(MachineState)
BY_SEVERITY: dict[Severity | None, MachineState] = {each: MachineState(each) for each in Severity}


class Window(NamedTuple):
    """Without a model there is no verdict."""

    front_end: FrontEnd
    features: Floats
    verdict: Verdict | None


class Judgement(NamedTuple):
    """Of the windows in one span. `elapsed_s` is the time since the window before them."""

    labels: list[str]
    past_limit: bool
    elapsed_s: float
    events: list[Event]


class Monitor:
    """With `model_is_paused`, changes are not judged, and an alarm that a model raised stays as it is."""

    def __init__(
        self,
        machine: str,
        model: Knowledge | None,
        facts: Facts,
        settings: AlarmSettings,
        saved: bytes | None,
        *,
        model_is_paused: bool = False,
    ) -> None:
        self._state = state = restore(machine, saved)
        self.alarms, self.repeats = state.alarms, state.repeats
        self.channels = model.front_end.channels if model else ()
        self.continuous = False
        self._every_s = facts.every
        factor = settings.sensitivity.factor
        consensus = Consensus(model.front_end, model.reference, factor) if model else None
        self._follow_settings(model, facts)
        self.sensor = SensorJudge(state.sensor, state.unjudged)
        self.sensor.window_s = model.front_end.window_s if model else 1.0
        self.vibration = VibrationDetector(settings.vibration, state.vibration)
        self.running = RunningJudge(
            consensus, state.usual_level, facts.bearing, self.vibration.limits.warning
        )
        if state.shown is MachineState.STOPPED:
            self.running.activity = Activity.STOPPED

        self._changes = recurrences = self.lines = self._impacts = None
        if consensus and not model_is_paused:
            self._changes = ChangeDetector(consensus, state.change)
            recurrences = RecurrenceDetector(consensus, state.recurrence)
        if facts.bearing:
            baseline = model.reference.envelope if model else None
            self.lines = LineDetector(facts.bearing, baseline, state.line, limit_factor=factor)
        if settings.impact_alarm:
            self._impacts = ImpactDetector(state.impacts)
        # Velocity raises an alarm of its own, but its doubling is news for an open fault alarm too.
        self._by_model = [each for each in (self._changes, recurrences) if each]
        self._physics = [each for each in (self.lines, self._impacts, self.vibration) if each]
        self._detectors: list[Detector] = [*self._by_model, *self._physics]
        self._fault_latches = state.change.latch, state.recurrence.latch, state.line, state.impacts
        self._release_unwatched(self._fault_latches[2:] if model_is_paused else self._fault_latches)

        self._span_pace, self._window_pace = Pace(facts.every), Pace(facts.every)
        self._judged_as: MachineState | None = None

    def save(self) -> bytes:
        change = self._changes.saved() if self._changes else self._state.change
        return msgspec.json.encode(msgspec.structs.replace(self._state, change=change))

    def unsaved_progress(self, listening_limit_s: float) -> tuple[object, ...]:
        """It changes whenever an alarm has come a good deal nearer, which a crash must not undo."""
        state, unjudged = self._state, self._state.unjudged
        suspect_s = self._changes.suspect_s if self._changes else 0.0
        counts_s = suspect_s, state.vibration.present_s, *(latch.present_s for latch in self._fault_latches)
        active = [alarm.status.active for alarm in self.alarms.values()]
        expiry: tuple[object, ...] = (self.alarms[AlarmKind.SENSOR].status.message,)
        if not state.sensor.severity:
            late_s = max(unjudged.listened_s - self.sensor.window_s, 0.0)
            expiry = unjudged.snapshots, late_s // (listening_limit_s / 3)
        return (
            *active,
            *expiry,
            state.recurrence.total_s // (3 * SAVE_EACH_S),
            *(each // SAVE_EACH_S for each in counts_s),
        )

    def state(self) -> tuple[MachineState, float | None]:
        """The machine at a glance, and since when."""
        active = {
            MachineState.SENSOR
            if kind is AlarmKind.SENSOR
            else BY_SEVERITY[alarm.status.severity]: alarm.status.since
            for kind, alarm in self.alarms.items()
            if alarm.status.active
        }
        state = min(active, key=WORST_FIRST.index) if active else self._judged_as or MachineState.WAITING
        if state is self._state.shown:
            return state, self._state.shown_since_s
        return state, since.timestamp() if (since := active.get(state)) else None

    def observe(
        self, when: When, span: Span | None, flaw: Flaw | None, windows: Sequence[Window], *, new: bool = True
    ) -> Judgement:
        """A span and the windows that end in it. One that is not `new` brings the last before a gap."""
        span_elapsed_s = self._observe_sensor(when, span, flaw) if span and new else None
        fresh = not (flaw and flaw.stale)
        elapsed_s = self._observe_windows(when, span, windows, fresh=fresh) if windows else 0.0
        runs = self.running.activity is Activity.RUNNING
        if runs and span_elapsed_s and (flaw is None or flaw.scorable):
            _show(self._physics, Observation(self.channels, span, None, span_elapsed_s, fresh))
        past_limit = runs and any(each.past_limit for each in self._physics)
        if windows and self._judged_as is MachineState.NORMAL and (past_limit or not self._can_acquit()):
            self._judged_as = MachineState.UNJUDGED
        repeats = flaw is not None and flaw.symptom is Symptom.REPEATED
        labels = [UNJUDGED if repeats else self._label(window, past_limit) for window in windows]
        began_s = when.time_s - windows[-1].front_end.window_s if windows else when.time_s
        return Judgement(labels, past_limit, elapsed_s, self._update(when, began_s, judged=runs))

    def end_stretch(self, when: When, unused_s: float, *, snapshot: bool) -> list[Event]:
        self.sensor.end_stretch(unused_s, snapshot=snapshot)
        for each in self._physics:
            each.past_limit = None
        if snapshot and (every_s := self._every_s):
            # Snapshots count in full even when a backlog of them arrives at once.
            self._span_pace.next_at_least_s = self._window_pace.next_at_least_s = every_s
        return self.update_sensor(when)

    def tick(
        self, now_s: float, elapsed_s: float, limit_s: float | None, source_trouble: str | None
    ) -> list[Event]:
        """Time passes for a live machine, whose source may be silent for `limit_s`."""
        when = When(now_s, now_s=now_s)
        events = [event for alarm in self.alarms.values() for event in alarm.expire_shelf(when)]
        if limit_s:
            self.sensor.listen(elapsed_s, limit_s, source_trouble)
        return events + self.update_sensor(when)

    def update_sensor(self, when: When) -> list[Event]:
        """After `sensor` has been told something."""
        return self._update(when, when.time_s, judged=False)

    def _follow_settings(self, model: Knowledge | None, facts: Facts) -> None:
        state = self._state
        if model and state.change.model != model.sha256:
            if state.shown and state.alarms[AlarmKind.FAULT].status.active:
                state.fault_ending = RELEARNED
            state.change = ChangeState(model.sha256, state.change.latch)
            if not state.recurrence.latch.severity:
                state.recurrence = RecurrenceState()
        settings = repr((facts.scale, facts.unit, facts.channel))
        if state.usual_level.settings != settings:
            state.usual_level = UsualLevel(settings)
        if state.shown in (MachineState.NORMAL, MachineState.UNJUDGED):
            state.shown = None

    def _release_unwatched(self, latches: Sequence[Latch]) -> None:
        for latch in latches:
            if latch.severity and not any(latch is each.latch for each in self._detectors):
                latch.release()
                self._state.fault_ending = None if severity_of(self._fault_latches) else UNWATCHED

    def _observe_sensor(self, when: When, span: Span, flaw: Flaw | None) -> float:
        elapsed_s = max(self._span_pace.elapsed_s(when.time_s, span.duration_s), 1.0)
        # On a stream, the length of an outage says nothing for the second that follows it.
        weight_s = max(span.duration_s, 1.0) if self.continuous else elapsed_s
        channel = self.channels[flaw.column if flaw else 0]
        # A copy of a snapshot counts as one that was missed, however long it is.
        is_copy = flaw is not None and flaw.symptom is Symptom.RESENT and not self.continuous
        self.sensor.observe_span(0.0 if is_copy else span.duration_s or 1.0, weight_s, flaw, channel)
        self.running.observe_span(span)
        return elapsed_s

    def _observe_windows(
        self, when: When, span: Span | None, windows: Sequence[Window], *, fresh: bool
    ) -> float:
        total_s = 0.0
        for front_end, features, verdict in windows:
            self.sensor.window_s = front_end.window_s
            total_s += (elapsed_s := self._window_pace.elapsed_s(when.time_s, front_end.window_s))
            self.running.observe_window(front_end, features, verdict, span, max(elapsed_s, 1.0))
            activity = self.running.activity
            if activity is Activity.RUNNING and verdict:
                _show(self._by_model, Observation(self.channels, span, verdict, max(elapsed_s, 1.0), fresh))
            elif activity is Activity.STOPPED and self._changes:
                self._changes.note_stop()
            if activity is Activity.UNHEARD:
                self.sensor.observe_unheard()
                self._judged_as = MachineState.UNJUDGED
            elif fresh:
                self.sensor.observe_judgement(0.0 if self.continuous else elapsed_s)
                self._judged_as = (
                    MachineState.STOPPED if activity is Activity.STOPPED else MachineState.NORMAL
                )
        return total_s

    def _can_acquit(self) -> bool:
        """Impacts can only condemn: many faults make none."""
        return self._changes is not None or any(
            each.past_limit is not None for each in self._physics if each is not self._impacts
        )

    def _label(self, window: Window, past_limit: bool) -> str:
        if self.running.activity is not Activity.RUNNING:
            return STOPPED if self.running.activity is Activity.STOPPED else UNJUDGED
        if self._changes and window.verdict and window.verdict.label not in (NORMAL, STOPPED):
            return window.verdict.label
        return UNKNOWN if past_limit else NORMAL if self._can_acquit() else UNJUDGED

    def _update(self, when: When, began_s: float, *, judged: bool) -> list[Event]:
        events = self.sensor.update(self.alarms[AlarmKind.SENSOR], when)
        if judged:
            events += self._update_fault(when) + self._update_vibration(when)
        if self.sensor.latch.severity:
            self._judged_as = None
        state, since_s = self.state()
        if state not in (self._state.shown, MachineState.WAITING):
            turned_s = max(event.time.timestamp() for event in events) if events else since_s or began_s
            self._state.shown, self._state.shown_since_s = state, turned_s
        return events

    def _update_fault(self, when: When) -> list[Event]:
        alarm, state = self.alarms[AlarmKind.FAULT], self._state
        if severity := severity_of(self._fault_latches):
            if state.fault_ending and any(each.signs for each in self._detectors[:-1]):
                state.fault_ending = None
            return announce(alarm, when, severity, self._detectors, self._remark())
        ending, state.fault_ending = state.fault_ending, None
        return alarm.clear(when, ending or "The signs of a fault have gone")

    def _update_vibration(self, when: When) -> list[Event]:
        alarm = self.alarms[AlarmKind.VIBRATION]
        if severity := self.vibration.latch.severity:
            return announce(alarm, when, severity, [self.vibration], self._remark())
        return alarm.clear(when, self.vibration.ending()) if alarm.status.active else []

    def _remark(self) -> str:
        return CONTRADICTED if self.running.plant.running is False else ""


def _show(detectors: Sequence[Detector], observation: Observation) -> None:
    for detector in detectors:
        detector.observe(observation)
