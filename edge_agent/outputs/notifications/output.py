"""Notifications. Each address is a sink of the event log, with a place of its own."""

import hashlib
import logging
import time

from edge_agent.config.notify import NotifySettings
from edge_agent.config.settings import Config
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Phase
from edge_agent.outputs.notifications.address import Address, Site
from edge_agent.outputs.notifications.notices import AlarmKey
from edge_agent.outputs.notifications.sending import label
from edge_agent.outputs.output import AgentParts, Output

PLACE_PREFIX = "notify-"

log = logging.getLogger(__name__)


class NotificationOutput(Output):
    """It runs without addresses too: a reload may add one, and the state may hold one that has gone."""

    def __init__(self, config: Config, parts: AgentParts) -> None:
        self._events = parts.state.events
        self._alarms: dict[AlarmKey, AlarmStatus] = {}  # those that are not normal
        self._site = Site(config.agent, self._alarms, lambda machine: parts.summary(machine).forecast)
        self._addresses: dict[str, Address] = {}

    def configure(self, config: Config, gone: list[str]) -> None:
        for machine in gone:
            for kind in AlarmKind:
                self.show_alarm(machine, AlarmStatus(alarm=kind))
        self._follow(config.notify)
        for place in self._events.outputs - self._addresses.keys():
            if place.startswith(PLACE_PREFIX) and (dropped := self._events.forget(place)):
                log.warning(
                    "An address has left `notify`. The %d event(s) that awaited it are dropped", dropped
                )

    def deliver(self, machine: str) -> None:
        for address in self._addresses.values():
            address.note_news(time.monotonic())

    def show_alarm(self, machine: str, status: AlarmStatus) -> None:
        if status.phase is Phase.NORMAL:
            self._alarms.pop((machine, status.alarm), None)
        else:
            self._alarms[machine, status.alarm] = status
        for address in self._addresses.values():
            address.note_alarm((machine, status.alarm), status, time.monotonic())

    def tick(self) -> None:
        for address in self._addresses.values():
            address.tick(time.monotonic())

    @property
    def problems(self) -> list[str]:
        return [address.problem for address in self._addresses.values() if address.problem]

    def _follow(self, entries: tuple[NotifySettings, ...]) -> None:
        earlier, self._addresses = self._addresses, {}
        for number, settings in enumerate(entries, 1):
            place = _place(settings)
            address = self._addresses[place] = earlier.get(place) or Address(
                self._events.backlog(place, for_broker=False), self._site
            )
            address.configure(settings, label(settings, number))
            for key, status in self._alarms.items():
                address.note_alarm(key, status, time.monotonic())


def _place(settings: NotifySettings) -> str:
    """It is stored, so it is made by a hash that is slow to guess a password from."""
    digest = hashlib.scrypt(settings.identity.encode(), salt=b"stethos", n=2**12, r=8, p=1, dklen=6)
    return PLACE_PREFIX + digest.hex()
