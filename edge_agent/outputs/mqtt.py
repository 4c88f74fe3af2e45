"""The JSON topics: events, alarm states, metrics and health go out, and commands come in."""

import logging
import time
from collections.abc import Callable
from functools import partial

import msgspec

from edge_agent.clock import CLOCK
from edge_agent.config.settings import Config
from edge_agent.control import AgentStatus
from edge_agent.monitor.events import AlarmKind, AlarmStatus
from edge_agent.mqtt.topics import Topics
from edge_agent.outputs import payloads
from edge_agent.outputs.output import AgentParts, Output

# Until then, metrics wait for a reading, so that each start does not publish empty ones.
WARM_UP_S = 10.0

log = logging.getLogger(__name__)


class MqttOutput(Output):
    @staticmethod
    def is_wanted(config: Config) -> bool:
        return config.mqtt is not None

    def __init__(self, config: Config, parts: AgentParts) -> None:
        assert parts.link is not None
        self._link, self._parts, self._topics = parts.link, parts, Topics(config.agent)
        self._backlog = parts.state.events.backlog("mqtt")
        self._commanded: dict[str, Callable[[], None]] = {}
        self._metrics_due_s: dict[str, float] = {}
        self._warmed_up_s = time.monotonic() + WARM_UP_S
        for machine in self._backlog.machines:
            self._send_next(machine)

    def configure(self, config: Config, gone: list[str]) -> None:
        assert config.mqtt is not None
        self._metrics_every_s = config.mqtt.metrics_every_s
        self._metrics_due_s = {name: self._metrics_due_s.get(name, 0.0) for name in config.machines}
        commanded = config.machines.keys() if config.mqtt.commands else set()
        for machine in self._commanded.keys() - commanded:
            self._commanded.pop(machine)()
        for machine in commanded - self._commanded.keys():
            topic, receive = self._topics.command(machine), partial(self._receive_command, machine)
            self._commanded[machine] = self._link.subscribe(topic, receive, commands=True)
        for machine in gone:
            for alarm in AlarmKind:
                self._link.retain(self._topics.alarm(machine, alarm), b"")

    def deliver(self, machine: str) -> None:
        self._send_next(machine)
        if machine in self._metrics_due_s:
            self._metrics_due_s[machine] = 0.0

    def show_alarm(self, machine: str, status: AlarmStatus) -> None:
        payload = msgspec.json.encode(payloads.alarm_state(machine, status))
        self._link.retain(self._topics.alarm(machine, status.alarm), payload)

    def show_health(self, status: AgentStatus) -> None:
        self._link.retain(self._topics.health, msgspec.json.encode(payloads.health(status)))

    def tick(self) -> None:
        """Each machine has its own moment in the period, so that the metrics do not all come at once."""
        now_s, period_s = time.monotonic(), self._metrics_every_s
        for place, (name, due_s) in enumerate(self._metrics_due_s.items()):
            if now_s < due_s or not self._link.connected:
                continue
            summary = self._parts.summary(name)
            is_deaf = any(each.active and each.alarm is AlarmKind.SENSOR for each in summary.alarms)
            if now_s > self._warmed_up_s or summary.label or is_deaf:
                offset_s = period_s * place / len(self._metrics_due_s)
                self._metrics_due_s[name] = now_s + period_s - (now_s - offset_s) % period_s
                payload = msgspec.json.encode(payloads.metrics(summary, CLOCK.now_s()))
                self._link.offer(self._topics.metrics(name), payload)

    def _send_next(self, machine: str) -> None:
        def on_delivered() -> None:
            self._backlog.delivered(machine)
            self._send_next(machine)

        if event := self._backlog.take(machine):
            self._link.send(self._topics.event(machine), msgspec.json.encode(event), on_delivered)

    def _receive_command(self, machine: str, payload: bytes, retained: bool) -> None:
        if not retained:
            self._parts.on_command(machine, payload)
        elif payload:
            log.warning(
                "%s: a retained command is never obeyed, since it would repeat at each reconnect", machine
            )
