"""Sparkplug B, as a sink of the event log. A reload may switch it on or off."""

import hashlib
import logging
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING

from edge_agent.config.broker import MqttSettings
from edge_agent.config.settings import Config
from edge_agent.control import AgentStatus, UnknownError
from edge_agent.monitor.events import AlarmStatus
from edge_agent.outputs.output import AgentParts, Output
from edge_agent.outputs.schedule import Schedule
from edge_agent.outputs.sparkplug import metrics

if TYPE_CHECKING:
    from edge_agent.outputs.sparkplug.connection import NodeConnection

BACKLOG, CONNECTS_NOTE = "sparkplug", "sparkplug_connects"

log = logging.getLogger(__name__)


class SparkplugOutput(Output):
    def __init__(self, config: Config, parts: AgentParts) -> None:
        self._parts, self._notes = parts, parts.state.notes
        self._connection: NodeConnection | None = None
        self._opened = ExitStack()
        self._schedule = Schedule()
        self._watched: list[str] = []
        self._removed: set[str] = set()
        self._health: metrics.Values = dict.fromkeys(metrics.HEALTH)

    def configure(self, config: Config, gone: list[str]) -> None:
        if not (config.mqtt and config.mqtt.sparkplug):
            self._switch_off()
            return
        self._removed = self._removed.union(self._watched).difference(config.machines)
        self._watched = list(config.machines)
        self._schedule.configure(self._watched, config.mqtt.metrics_every_s)
        if self._connection:
            self._connection.reconfigure(config.mqtt)
            self._show(self._watched)
        else:
            self._connect(config.mqtt, config.agent)

    def deliver(self, machine: str) -> None:
        if self._connection:
            self._show([machine] if machine in self._schedule else [])
            self._connection.note_events(machine)

    def show_alarm(self, machine: str, status: AlarmStatus) -> None:
        if machine in self._schedule:
            self._show([machine])

    def show_health(self, status: AgentStatus) -> None:
        self._health = metrics.of_health(status)
        if self._connection:
            self._connection.show_health(self._health)

    def tick(self) -> None:
        if not self._connection:
            return
        # Not before now, as the events that end their alarms reach the backlog after `configure`.
        if self._removed:
            self._connection.show(dict.fromkeys(self._removed))
            self._removed = set()
        self._show(due := self._schedule.due())
        for machine in due:
            self._schedule.note_done(machine)
        if self._connection.connects != self._notes.get(CONNECTS_NOTE, 0):
            self._notes[CONNECTS_NOTE] = self._connection.connects

    @property
    def problems(self) -> list[str]:
        trouble = self._connection.trouble if self._connection else None
        return [f"Sparkplug: {trouble}"] if trouble else []

    def close(self) -> None:
        self._opened.close()

    def _connect(self, settings: MqttSettings, agent: str) -> None:
        from edge_agent.outputs.sparkplug.connection import NodeConnection

        # As steady as the JSON topics' id, so that a restarted agent displaces its old session.
        digest = hashlib.sha256(str(self._notes["client_id"]).encode()).hexdigest()
        self._connection = NodeConnection(
            settings,
            self._parts.state.events.backlog(BACKLOG),
            agent=agent,
            client_id=f"stethos{digest[:16]}",
            connects=int(self._notes.get(CONNECTS_NOTE, 0)),
        )
        self._connection.show_health(self._health)
        self._show(self._watched)
        self._opened.enter_context(self._connection)

    def _switch_off(self) -> None:
        if self._connection:
            self._connection.stop()
        self._connection, self._opened = None, ExitStack()
        if discarded := self._parts.state.events.forget(BACKLOG):
            log.warning("Sparkplug is off, so %d event(s) that awaited it will not be sent", discarded)

    def _show(self, machines: list[str]) -> None:
        # During a reload or a stop, a machine's last news comes after it has gone.
        with suppress(UnknownError):
            if self._connection and machines:
                self._connection.show(
                    {name: metrics.of_machine(self._parts.summary(name)) for name in machines}
                )
