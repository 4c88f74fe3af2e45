"""Makes results last: an event is stored with the state that it changes, and only then sent."""

import logging
import math
import time
from collections.abc import Iterable

from edge_agent.daemon.courier import Courier
from edge_agent.daemon.machine import Machine
from edge_agent.monitor.events import AlarmKind, Event, Transition
from edge_agent.store.evidence import Evidence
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
            self._events.append(event)
            self.state.add_event(event, to_send=self.courier is not None)
            machine.notebook.follow(event, machine.pipeline.facts)
            self._protect_evidence(event)

    def show_alarms(self, machine: Machine, kinds: Iterable[AlarmKind] = AlarmKind) -> None:
        for kind in kinds:
            status = machine.pipeline.alarms[kind]
            if status.active and status.episode:
                self._evidence.precious.add(status.episode)
            if self.courier:
                self.courier.show_alarm(machine.name, status)

    def commit(self, *, insist: bool = False) -> None:
        """If the disk refuses, the events are sent all the same."""
        if self.courier:
            self.courier.settle()
        machines, self._changed = self._changed, {}
        for name, machine in machines.items():
            self.state.set_record(name, machine.record)
        if self.state.changed and (insist or time.monotonic() >= self._retry_s):
            self.state.commit()
            self._retry_s = time.monotonic() + RETRY_DISK_S if self.state.trouble else 0.0
        events, self._events = self._events, []
        if events:
            self._committed_s = time.monotonic()
        for event in events:
            if self.courier:
                self.courier.send(event)
            log.info(
                "%s: %s %s (%s): %s", event.machine, event.alarm, event.state, event.severity, _line(event)
            )
        for name, kind in dict.fromkeys((event.machine, event.alarm) for event in events):
            self.show_alarms(machines[name], [kind])

    def _protect_evidence(self, event: Event) -> None:
        """An episode's files go last while it is open, and for good once it has a label."""
        if event.state in (Transition.RAISED, Transition.LABELLED):
            self._evidence.precious.add(event.episode)
        elif event.state is Transition.CLEARED and event.episode not in self.state.labels(event.machine):
            self._evidence.precious.discard(event.episode)


def _line(event: Event) -> str:
    """A note must not be able to forge a line of the log."""
    return "".join(letter if letter.isprintable() else " " for letter in event.message)
