"""One machine's monitor: a pure state machine on sample time.

- The fault and vibration alarms move only while the machine runs and its sensor works. A stop or a dead
  sensor neither clears them nor counts toward clearing them.
- Nothing is `normal` before the first window, while the sensor is in trouble, or with nothing to judge by.
"""

import math

import msgspec

from edge_agent.dsp.envelope import Envelope
from edge_agent.dsp.health import Flaw
from edge_agent.facts import Facts
from edge_agent.monitor.alarm import Finding, When
from edge_agent.monitor.events import AlarmKind, Event, MachineState, Severity
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.fault import FaultWatch, Knowledge
from edge_agent.monitor.latch import Delays, Pace
from edge_agent.monitor.reference import STOPPED, Verdict
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.monitor.state import restore
from edge_agent.monitor.vibration import VibrationJudge
from edge_agent.signal import Channel

SENSOR_DELAYS = Delays(raise_after_s=3.0, clear_after_s=5.0, most_s=math.inf)
# A machine takes a moment to be heard after the plant starts it.
SILENCE_WEIGHT = 0.4
# Without a model, a stop is a fall of this much below the level at which the machine has been running.
UNMODELLED_STOP_DROP_DB = 20.0
RUNNING_LEVEL_TIME_S = 600.0


class Monitor:
    def __init__(
        self,
        machine: str,
        model: Knowledge | None,
        facts: Facts,
        settings: AlarmSettings,
        saved: bytes | None,
    ) -> None:
        self._state = restore(machine, saved)
        self.alarms = self._state.alarms
        self.channels = model.front_end.channels if model else ()
        self.plant_says_running: bool | None = None
        self.fault = FaultWatch(self._state, model, facts, settings.sensitivity.factor)
        self.vibration = VibrationJudge(settings.vibration, self._state.vibration)
        self._paces = {name: Pace(facts.every) for name in ("sensor", "window", "velocity", "envelope")}
        self._quiet = False
        self._can_judge = model is not None
        self._waiting = True
        self._running_since_s: float | None = None

    def save(self) -> bytes:
        change = self.fault.changes.saved() if self.fault.changes else self._state.change
        return msgspec.json.encode(msgspec.structs.replace(self._state, change=change))

    @property
    def stopped(self) -> bool:
        return self._quiet or self.plant_says_running is False

    def state(self) -> tuple[MachineState, float | None]:
        """The machine at a glance, and since when."""
        active = [alarm.status for alarm in self.alarms.values() if alarm.status.active]
        by_state = {
            MachineState.SENSOR
            if status.alarm is AlarmKind.SENSOR
            else MachineState(str(status.severity)): status
            for status in active
        }
        for state in MachineState:
            if state in by_state:
                since = by_state[state].since
                return state, since.timestamp() if since else None
        if self._waiting:
            return MachineState.WAITING, None
        if self._state.stopped_since_s is not None:
            return MachineState.STOPPED, self._state.stopped_since_s
        return MachineState.NORMAL if self._can_judge else MachineState.UNJUDGED, self._running_since_s

    def end_snapshot(self, every_s: float) -> None:
        """Snapshots count in full even when a backlog of them arrives at once."""
        for pace in self._paces.values():
            pace.next_at_least_s = every_s

    def report_trouble(self, when: When, cause: str, channel: Channel | None = None) -> list[Event]:
        self._state.sensor.observe(Severity.WARNING, SENSOR_DELAYS.raise_after_s, SENSOR_DELAYS)
        self._waiting, self._running_since_s = True, None
        finding = Finding(
            Severity.WARNING, channel.number if channel else None, None, cause, {"cause": cause}
        )
        return self.alarms[AlarmKind.SENSOR].report(when, finding)

    def observe_sensor(
        self, when: When, span_s: float, flaw: Flaw | None, *, continuous: bool
    ) -> list[Event]:
        since_s = self._paces["sensor"].elapsed_s(when.time_s, span_s)
        silent = self._quiet and self.plant_says_running is True
        latch, alarm = self._state.sensor, self.alarms[AlarmKind.SENSOR]
        if not (flaw or silent or latch.severity or latch.present_s):
            return []
        # On a stream, the length of an outage says nothing for the second that follows it.
        elapsed_s = max(span_s, 1.0) if continuous else since_s
        weight_s = elapsed_s * (SILENCE_WEIGHT if silent and not flaw else 1)
        latch.observe(Severity.WARNING if flaw or silent else None, weight_s, SENSOR_DELAYS)
        if latch.severity is None:
            return alarm.clear(when, "The sensor delivers good data again")
        if flaw:
            channel = self.channels[flaw.column]
            return self.report_trouble(when, f"{channel_title(channel)} {flaw.symptom.value}", channel)
        return (
            self.report_trouble(when, "The sensor is silent, yet the plant says that the machine runs")
            if silent
            else []
        )

    def observe_window(
        self, when: When, window_s: float, verdict: Verdict | None, level_db: float = 0.0
    ) -> list[Event]:
        """Without a model there is no verdict, and the overall `level_db` alone tells a stop."""
        elapsed_s = self._paces["window"].elapsed_s(when.time_s, window_s)
        self._quiet = verdict.label == STOPPED if verdict else self._is_quiet(level_db, elapsed_s)
        start_s = when.time_s - window_s
        self._waiting = False
        if self.stopped:
            if self.fault.changes:
                self.fault.changes.note_stop()
            if self._state.stopped_since_s is None:
                self._state.stopped_since_s, self._running_since_s = start_s, None
            return []
        self._state.stopped_since_s = None
        if self._running_since_s is None or self.alarms[AlarmKind.FAULT].status.active:
            self._running_since_s = start_s
        return self.fault.observe_window(when, verdict, elapsed_s, self.channels)

    def observe_velocity(self, when: When, span_s: float, velocities_mm_s: list[float | None]) -> list[Event]:
        elapsed_s = self._paces["velocity"].elapsed_s(when.time_s, span_s)
        if self.stopped:
            return []
        self._can_judge |= any(velocity is not None for velocity in velocities_mm_s)
        worst = max(velocity or 0.0 for velocity in velocities_mm_s)
        self.vibration.observe(worst, elapsed_s)
        alarm, severity = self.alarms[AlarmKind.VIBRATION], self.vibration.latch.severity
        if severity is None:
            return (
                alarm.clear(when, f"Velocity is back at {worst:.1f} mm/s RMS") if alarm.status.active else []
            )
        if not alarm.worsened_by(severity, None):
            return []
        return alarm.report(
            when, self.vibration.finding(severity, worst, self.channels[velocities_mm_s.index(worst)])
        )

    def observe_envelope(self, when: When, span_s: float, envelope: Envelope, rpm: float) -> list[Event]:
        elapsed_s = self._paces["envelope"].elapsed_s(when.time_s, span_s)
        self._can_judge = True
        return self.fault.observe_envelope(when, envelope, rpm, elapsed_s, self.channels)

    def _is_quiet(self, level_db: float, elapsed_s: float) -> bool:
        usual_db = level_db if self._state.running_level_db is None else self._state.running_level_db
        if level_db < usual_db - UNMODELLED_STOP_DROP_DB:
            return True
        # The level of a faulty machine is not followed, or its repair would look like a stop.
        if not any(alarm.status.active for alarm in self.alarms.values()):
            usual_db += (level_db - usual_db) * min(elapsed_s / RUNNING_LEVEL_TIME_S, 0.1)
        self._state.running_level_db = usual_db
        return False
