"""The life cycle of one alarm, after ISA-18.2. This file owns every transition.

- An alarm is raised once for each episode. It may then escalate, and it never falls back to a warning.
- An escalation needs a new acknowledgement.
- A shelved alarm still follows its cause, but a warning is not announced until the shelf ends.
  Turning critical ends the shelf, as nobody agreed to ignore that.
- Every episode that was announced ends with `cleared`, shelved or not.
"""

import hashlib
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from edge_agent.monitor.events import AlarmStatus, Event, Phase, Severity, Transition, moment

NEXT_PHASE = {
    (Phase.NORMAL, Transition.RAISED): Phase.UNACKNOWLEDGED,
    (Phase.RETURNED, Transition.RAISED): Phase.UNACKNOWLEDGED,
    (Phase.UNACKNOWLEDGED, Transition.ESCALATED): Phase.UNACKNOWLEDGED,
    (Phase.ACKNOWLEDGED, Transition.ESCALATED): Phase.UNACKNOWLEDGED,
    (Phase.UNACKNOWLEDGED, Transition.ACKNOWLEDGED): Phase.ACKNOWLEDGED,
    (Phase.RETURNED, Transition.ACKNOWLEDGED): Phase.NORMAL,
    (Phase.UNACKNOWLEDGED, Transition.CLEARED): Phase.RETURNED,
    (Phase.ACKNOWLEDGED, Transition.CLEARED): Phase.NORMAL,
    (Phase.SHELVED, Transition.CLEARED): Phase.SHELVED,
}


class Finding(NamedTuple):
    """Why an alarm holds."""

    severity: Severity
    channel: int | None
    diagnosis: str | None
    message: str
    evidence: dict[str, Any]


class When(NamedTuple):
    time_s: float
    recording: str | None = None


class Alarm(msgspec.Struct):
    """Its whole state can be saved. Each method returns the events that it caused."""

    machine: str
    status: AlarmStatus
    announced: bool = False
    events_so_far: int = 0

    def worsened_by(self, severity: Severity, diagnosis: str | None) -> bool:
        """Whether a finding of this kind would be news."""
        status = self.status
        return (
            not status.active
            or (severity is Severity.CRITICAL and status.severity is Severity.WARNING)
            or (diagnosis is not None and status.diagnosis is None)
        )

    def report(self, when: When, finding: Finding) -> list[Event]:
        was = self.status
        if not self.worsened_by(finding.severity, finding.diagnosis):
            return []
        turns_critical = finding.severity is Severity.CRITICAL and not (
            was.active and was.severity is Severity.CRITICAL
        )
        if was.active:
            severity = finding.severity if turns_critical else was.severity
            kept = {"severity": severity, "diagnosis": finding.diagnosis or was.diagnosis}
            self.status = replace(was, **{**finding._asdict(), **kept})
        else:
            self.status = replace(was, active=True, since=moment(when.time_s), **finding._asdict())
        if was.phase is not Phase.SHELVED:
            return self._announce(when)
        if not turns_critical:
            return []
        return self.unshelve(when, "it turned critical", escalated=True)

    def clear(self, when: When, message: str) -> list[Event]:
        if not self.status.active:
            return []
        self.status = replace(self.status, active=False, message=message)
        was_announced, self.announced = self.announced, False
        return [self._move(when, Transition.CLEARED, message)] if was_announced else []

    def acknowledge(self, when: When, note: str) -> list[Event]:
        if (self.status.phase, Transition.ACKNOWLEDGED) not in NEXT_PHASE:
            return []
        return [self._move(when, Transition.ACKNOWLEDGED, _with_note("Acknowledged", note), note=note)]

    def shelve(self, when: When, for_s: float, note: str) -> list[Event]:
        until = moment(when.time_s + for_s)
        self.status = replace(self.status, phase=Phase.SHELVED, shelved_until=until)
        message = _with_note(f"Shelved until {until:%Y-%m-%d %H:%M} UTC", note)
        return [self._event(when, Transition.SHELVED, message, note=note, shelved_until=until.isoformat())]

    def unshelve(self, when: When, note: str, *, escalated: bool = False) -> list[Event]:
        if self.status.phase is not Phase.SHELVED:
            return []
        phase = Phase.UNACKNOWLEDGED if self.announced else Phase.NORMAL
        self.status = replace(self.status, phase=phase, shelved_until=None)
        events = [self._event(when, Transition.UNSHELVED, _with_note("No longer shelved", note), note=note)]
        if self.status.active and (escalated or not self.announced):
            events += self._announce(when)
        return events

    def expire_shelf(self, when: When) -> list[Event]:
        until = self.status.shelved_until
        return self.unshelve(when, "its time ran out") if until and when.time_s >= until.timestamp() else []

    def label(self, when: When, label: str, note: str) -> list[Event]:
        message = _with_note(f"Labelled as {label}", note)
        return [self._event(when, Transition.LABELLED, message, label=label, note=note)]

    def _announce(self, when: When) -> list[Event]:
        transition = Transition.ESCALATED if self.announced else Transition.RAISED
        self.announced = True
        return [self._move(when, transition, self.status.message or "")]

    def _move(self, when: When, transition: Transition, message: str, **details: str) -> Event:
        self.status = replace(self.status, phase=NEXT_PHASE[self.status.phase, transition])
        return self._event(when, transition, message, **details)

    def _event(self, when: When, transition: Transition, message: str, **details: str) -> Event:
        self.events_so_far += 1
        time = moment(when.time_s)
        identity = f"{self.machine}/{self.status.alarm}/{self.events_so_far}/{transition}/{time.isoformat()}"
        event_id = hashlib.sha256(identity.encode()).hexdigest()[:16]
        if transition is Transition.RAISED:
            self.status = replace(self.status, episode=event_id)
        return Event(
            id=event_id,
            episode=self.status.episode or event_id,
            recording=when.recording,
            time=time,
            machine=self.machine,
            alarm=self.status.alarm,
            state=transition,
            severity=self.status.severity or Severity.WARNING,
            channel=self.status.channel,
            diagnosis=self.status.diagnosis,
            message=message,
            evidence={**self.status.evidence, **{key: value for key, value in details.items() if value}},
        )


def _with_note(message: str, note: str) -> str:
    return f"{message}: {note}" if note else message
