"""Takes events to the disk and then to the broker, and keeps the broker's picture of the agent current."""

import logging
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from functools import partial
from typing import Self

import msgspec

from edge_agent.config import MqttSettings
from edge_agent.control import AgentStatus, MachineSummary
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Event
from edge_agent.publish import home_assistant, payloads
from edge_agent.publish.link import Link
from edge_agent.publish.session import new_client_id
from edge_agent.publish.topics import ONLINE, Topics
from edge_agent.store.state import StateStore

log = logging.getLogger(__name__)

OnCommand = Callable[[str, bytes], None]


class Courier:
    """A context manager, for the scoring loop. `on_command(machine, payload)` runs on the link's thread."""

    def __init__(self, agent: str, settings: MqttSettings, state: StateStore, on_command: OnCommand) -> None:
        self.metrics_every_s = settings.metrics_every_s
        self._topics = Topics(agent)
        self._state = state
        self._on_command = on_command
        self._subscriptions = ExitStack()
        self._lost_before = state.events_lost
        self._commanded: dict[str, Callable[[], None]] = {}
        # A steady id lets a restarted agent displace its old session, whose will would otherwise come late.
        client_id = str(state.note("client_id") or new_client_id())
        state.set_note("client_id", client_id)
        self.link = Link(settings, client_id=client_id, status_topic=self._topics.status)
        for event in state.unsent():
            self.send(event)

    def __enter__(self) -> Self:
        self.link.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.link.__exit__()
        self.settle()

    @property
    def trouble(self) -> str | None:
        if self._state.events_lost == self._lost_before:
            return None
        return "The outbox has overflowed, and old events were lost. Each alarm's latest event was kept."

    def configure(self, settings: MqttSettings, machines: Iterable[str], gone: Iterable[str]) -> None:
        """`gone` are the machines that the state folder knows and the config does not."""
        self.metrics_every_s = settings.metrics_every_s
        if _connection_part(settings) != _connection_part(self.link.settings):
            self.link.reconfigure(settings)
        machines, gone = list(machines), list(gone)
        self._listen_for_commands(machines if settings.commands else [])
        for machine in gone:
            for alarm in AlarmKind:
                self.link.retain(self._topics.alarm(machine, alarm), b"")
        self._announce(settings, machines, gone)

    def send(self, event: Event) -> None:
        self.link.send_event(self._topics.event(event.machine), event)

    def show_alarm(self, machine: str, status: AlarmStatus) -> None:
        payload = msgspec.json.encode(payloads.alarm_state(machine, status))
        self.link.retain(self._topics.alarm(machine, status.alarm), payload)

    def show_metrics(self, summary: MachineSummary, time_s: float) -> None:
        self.link.offer(
            self._topics.metrics(summary.name), msgspec.json.encode(payloads.metrics(summary, time_s))
        )

    def show_health(self, status: AgentStatus) -> None:
        self.link.retain(self._topics.health, msgspec.json.encode(payloads.health(status)))

    def settle(self) -> None:
        """Strikes from the stored outbox what the broker has acknowledged, and what has overflowed."""
        self._state.settle(*self.link.outbox.take_settled())

    def _listen_for_commands(self, machines: list[str]) -> None:
        for machine in self._commanded.keys() - set(machines):
            self._commanded.pop(machine)()
        for machine in machines:
            if machine not in self._commanded:
                receive = partial(self._receive_command, machine)
                self._commanded[machine] = self.link.subscribe(
                    self._topics.command(machine), receive, commands=True
                )

    def _receive_command(self, machine: str, payload: bytes, retained: bool) -> None:
        if not retained:
            self._on_command(machine, payload)
        elif payload:
            log.warning(
                "%s: a retained command is never obeyed, since it would repeat at each reconnect", machine
            )

    def _announce(self, settings: MqttSettings, machines: list[str], gone: list[str]) -> None:
        """Home Assistant's topics are left alone unless discovery is on, or was on until now."""
        wanted = settings.home_assistant
        self._subscriptions.close()
        if not (wanted or self._state.note("home_assistant")):
            return
        self._state.set_note("home_assistant", int(wanted))
        discoveries = dict.fromkeys(machines + gone, b"")
        if wanted:
            describe = partial(
                home_assistant.discovery, self._topics, metrics_every_s=settings.metrics_every_s
            )
            discoveries |= {machine: describe(machine) for machine in machines}
            greet = partial(self._greet_home_assistant, discoveries)
            self._subscriptions.callback(self.link.subscribe(home_assistant.BIRTH_TOPIC, greet))
        self._greet_home_assistant(discoveries, ONLINE, retained=False)

    def _greet_home_assistant(self, discoveries: dict[str, bytes], payload: bytes, retained: bool) -> None:
        if payload == ONLINE and not retained:
            for machine, discovery in discoveries.items():
                self.link.retain(home_assistant.discovery_topic(self._topics, machine), discovery)


def _connection_part(settings: MqttSettings) -> MqttSettings:
    """Reconnecting leaves a gap in every MQTT source, so it is done only when it must be."""
    return msgspec.structs.replace(settings, metrics_every_s=1.0, commands=False, home_assistant=False)
