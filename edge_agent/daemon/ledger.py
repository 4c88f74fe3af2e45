"""Makes results last: an event is stored with the state that it changes, and only then sent."""

import logging
import math
import time
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from edge_agent.daemon.courier import Courier
from edge_agent.daemon.machine import Machine
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Event, Transition
from edge_agent.monitor.state import retire
from edge_agent.store.evidence import Evidence
from edge_agent.store.records import MachineRecord
from edge_agent.store.state import StateStore

# A lone event is committed at once. In a flood, they share a trip to the disk this often.
COMMIT_EVERY_S = 0.05
RETRY_DISK_S = 2.0

log = logging.getLogger(__name__)


class Ledger:
    """It belongs to the scoring loop."""

    def __init__(self, state: StateStore, evidence: Evidence, courier: Courier | None) -> None:
        self.state = state
        self.courier = courier
        self._evidence = evidence
        self._events: list[Event] = []
        self._changed: dict[str, Machine] = {}
        self._shown: dict[tuple[str, AlarmKind], AlarmStatus] = {}
        self._committed_s = self._retry_s = 0.0
        evidence.precious.update(state.labelled_episodes())

    @property
    def due_s(self) -> float:
        """When, by the monotonic clock, the waiting events should be committed."""
        return self._committed_s + COMMIT_EVERY_S if self._events else math.inf

    def enter(self, machine: Machine, events: Iterable[Event] = ()) -> None:
        """Notes that a machine's state has changed, and the events that came of it."""
        self._changed[machine.name] = machine
        for event in events:
            self._add(event)
            machine.notebook.follow(event)

    def retire(self, name: str, record: MachineRecord, time_s: float, reason: str) -> None:
        """Ends the open episodes of a machine that is no longer watched."""
        for kind in AlarmKind:
            self._shown.pop((name, kind), None)
        with suppress(ValueError):  # a damaged record has nothing to end
            events, saved = retire(name, record.pipeline, time_s, reason)
            if saved != record.pipeline:
                self.state.set_record(name, replace(record, pipeline=saved))
            for event in events:
                self._add(event)

    def commit(self, *, insist: bool = False) -> None:
        """If the disk refuses, the events are sent all the same."""
        if self.courier:
            self.courier.settle()
        machines, self._changed = self._changed, {}
        for name, machine in machines.items():
            self.state.set_record(name, machine.record())
        if self.state.changed and (insist or time.monotonic() >= self._retry_s):
            self.state.commit()
            self._retry_s = time.monotonic() + RETRY_DISK_S if self.state.trouble else 0.0
        events, self._events = self._events, []
        if events:
            self._committed_s = time.monotonic()
        for event in events:
            if self.courier:
                self.courier.send(event)
            log.info("%s", _line(event))
        for machine in machines.values():
            self._show_alarms(machine)

    def _add(self, event: Event) -> None:
        self._events.append(event)
        self.state.add_event(event, to_send=self.courier is not None)
        self._protect_evidence(event)

    def _show_alarms(self, machine: Machine) -> None:
        for kind, status in machine.pipeline.alarms.items():
            if status == self._shown.get((machine.name, kind)):
                continue
            self._shown[machine.name, kind] = status
            if status.active and status.episode:
                self._evidence.precious.add(status.episode)
            if self.courier:
                self.courier.show_alarm(machine.name, status)

    def _protect_evidence(self, event: Event) -> None:
        """An episode's files go last while it is open, and for good once it has a label."""
        if event.state in (Transition.RAISED, Transition.LABELLED):
            self._evidence.precious.add(event.episode)
        elif event.state is Transition.CLEARED and event.episode not in self.state.labels(event.machine):
            self._evidence.precious.discard(event.episode)


def _line(event: Event) -> str:
    """A note must not be able to forge a line of the log."""
    message = "".join(letter if letter.isprintable() else " " for letter in event.message)
    return f"{event.machine}: {event.alarm} {event.state} ({event.severity}): {message} [{event.id}]"
