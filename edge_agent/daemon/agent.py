"""The agent: one loop that scores every machine, and the few threads that serve it.

sources -> inbox -> scoring loop -> event log -> outputs -> MQTT thread
page, commands -> inbox             `-> disk thread: evidence, history
                                    `-> model thread: loading, fitting
"""

import logging
import threading
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Self

from edge_agent.clock import CLOCK
from edge_agent.config.settings import Config, WebSettings
from edge_agent.control import AgentStatus
from edge_agent.daemon import views
from edge_agent.daemon.cases import case_of
from edge_agent.daemon.commands import MAX_COMMAND_BYTES, obey_message
from edge_agent.daemon.committer import Committer
from edge_agent.daemon.fleet import Fleet
from edge_agent.daemon.loop_control import LoopControl
from edge_agent.daemon.machine import MachineServices
from edge_agent.daemon.reloading import Reloader
from edge_agent.daemon.systemd import StatusReporter
from edge_agent.errors import StethosError, encodable
from edge_agent.mqtt.link import Link
from edge_agent.mqtt.session import new_client_id
from edge_agent.mqtt.topics import Topics
from edge_agent.outputs import OUTPUTS
from edge_agent.outputs.output import AgentParts
from edge_agent.sources.hub import SourceHub, without_broker
from edge_agent.sources.inbox import Inbox
from edge_agent.store.folder import locked
from edge_agent.store.state import StateStore
from edge_agent.store.storage import Storage
from edge_agent.tasks import TaskThread
from edge_agent.web.server import WebServer

TICK_S = 0.5
# While the agent itself stands still it cannot tell whether a sensor is silent.
LONGEST_TICK_S = 2.0
SAVE_STATE_EVERY_S = 300.0
# Time to write the evidence of a whole plant's alarms. systemd and Docker kill after 10 s.
STOP_WITHIN_S = 8.5
MAX_WAITING_COMMANDS = 1000
OVERLOAD_SHOWN_S = 60.0
OVERLOAD = "Scoring fell behind, and stale data was dropped. Check the computer's load."

log = logging.getLogger(__name__)


class Agent:
    """Runs on its own threads from entering the context until `stop`, or until the context is left."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._inbox = Inbox()
        self._reporter = StatusReporter()
        self._stopping = self.failed = False
        self._ended = threading.Event()
        self._loop = threading.Thread(target=self._run, name="scoring", daemon=True)
        self._started_s = CLOCK.now_s()

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            opened.enter_context(locked(self.config.state_dir))
            self._assemble(opened)
            self._reloader.start(self.config)
            self.web = WebServer(self.control, self.config.web, self.config.state_dir)
            self._opened = opened.pop_all()
        self._loop.start()
        return self

    def __exit__(self, *_: object) -> None:
        deadline_s = time.monotonic() + STOP_WITHIN_S
        self.stop()
        self.control.close()
        self.web.close()
        self._loop.join(deadline_s - time.monotonic())

    def reload(self, path: Path) -> None:
        """Safe in a signal handler."""
        self._inbox.call(lambda: self._reloader.reload(path))

    def stop(self) -> None:
        """Safe in a signal handler."""
        self._stopping = True
        self._inbox.call(lambda: None)

    def wait(self) -> None:
        """Until the agent has been told to stop, or has failed."""
        while not self._stopping and not self._ended.wait(TICK_S):
            pass

    def _assemble(self, opened: ExitStack) -> None:
        config = self.config
        self._state = state = StateStore(config.state_dir)
        opened.callback(state.database.close)
        self._storage = storage = Storage(config.state_dir, lambda: self._inbox.is_behind)
        opened.callback(storage.close, STOP_WITHIN_S)
        storage.evidence.labelled.update(episode for (_, episode), label in state.labels.items() if label)
        self._worker = TaskThread("models")
        opened.callback(self._worker.finish, 0)
        self.link = None
        if config.mqtt:
            # A steady id lets a restarted agent displace its old session, whose will would come late.
            client_id = str(state.notes.setdefault("client_id", new_client_id()))
            self.link = Link(
                config.mqtt,
                client_id=client_id,
                status_topic=Topics(config.agent).status,
                gathering=self._inbox.gathering,
            )
        hub = SourceHub(self.link.subscribe if self.link else without_broker, state.is_read)
        opened.callback(hub.close)
        parts = AgentParts(
            state,
            self.link,
            lambda name: views.summary(self._fleet[name]),
            lambda name: case_of(name, self._fleet.sensors_of(name), CLOCK.now_s()),
            self._on_command,
        )
        self._outputs = [kind(config, parts) for kind in OUTPUTS if kind.is_wanted(config)]
        for output in self._outputs:
            opened.callback(output.close)
        self._committer = Committer(state, self._outputs)
        services = MachineServices(hub, self._inbox, self._worker, storage)
        self._fleet = Fleet(services, state, self._committer)
        self._reloader = Reloader(self._fleet, services, self._follow)
        self.control = LoopControl(self._inbox, self._fleet, storage, self._status)

    def _follow(self, config: Config, gone: list[str]) -> None:
        """The parts of a new config that do not concern machines."""
        self._storage.configure(config.storage, len(config.machines))
        if self.link and config.mqtt:
            self.link.reconfigure(config.mqtt)
        for output in self._outputs:
            output.configure(config, gone)
        if config.web != self.config.web:
            self._worker.add("move the page", partial(self._move_page, config.web))
        elif self._loop.is_alive():
            self._worker.add("read the page's token", self._renew_token)
        self.config = config

    def _renew_token(self) -> None:
        """A token that cannot be read closes the page, since the old one may have been withdrawn."""
        try:
            self.web.renew_token()
        except StethosError:
            self._move_page(self.config.web)

    def _move_page(self, settings: WebSettings) -> None:
        self.web.close()
        self.web = WebServer(self.control, settings, self.config.state_dir)

    def _on_command(self, machine: str, payload: bytes) -> None:
        if len(payload) > MAX_COMMAND_BYTES or self._inbox.calls_waiting > MAX_WAITING_COMMANDS:
            log.warning(
                "%s: a command over MQTT was refused: it is too long, or too many are waiting", machine
            )
        else:
            self._inbox.call(partial(obey_message, self._fleet, machine, payload))

    def _run(self) -> None:
        try:
            with self._opened, ExitStack() as running:
                running.callback(self._committer.commit, insist=True)
                if self.link:
                    running.enter_context(self.link)
                running.callback(self._wind_down)
                self._committer.commit()
                self._reporter.ready(self.config)
                self._score_until_stopped()
        except Exception:
            log.exception("The scoring loop has failed")
            self.failed = True
        self._ended.set()

    def _score_until_stopped(self) -> None:
        inbox, fleet, committer = self._inbox, self._fleet, self._committer
        ticked_s = self._state_saved_s = time.monotonic()
        while not self._stopping:
            if call := inbox.next_call(min(ticked_s + TICK_S, committer.due_s) - time.monotonic()):
                call()
            fleet.take(inbox.next_round())
            if (now_s := time.monotonic()) >= ticked_s + TICK_S:
                self._tick(now_s, min(now_s - ticked_s, LONGEST_TICK_S))
                ticked_s = now_s
            elif now_s >= committer.due_s:
                committer.commit()

    def _tick(self, now_s: float, elapsed_s: float) -> None:
        self._fleet.tick(elapsed_s, self.link)
        self._reloader.tick(now_s)
        if now_s - self._state_saved_s > SAVE_STATE_EVERY_S:
            self._state_saved_s = now_s
            for machine in self._fleet.machines.values():
                self._committer.add(machine)
        self._committer.commit()
        self._storage.save(only_if_due=True)
        has_news = self._reporter.report(status := self._status())
        for output in self._outputs:
            output.tick()
            if has_news:
                output.show_health(status)
        if self.link and not self.link.alive:
            raise RuntimeError("the MQTT thread has ended")

    def _wind_down(self) -> None:
        self._reporter.stopping()
        for name in list(self._fleet.machines):
            self._fleet.remove(name)
        self._committer.commit(insist=True)
        self._storage.save()

    def _status(self) -> AgentStatus:
        link, machines = self.link, self._fleet.machines.values()
        problems = [
            link.trouble if link else None,
            *(problem for output in self._outputs for problem in output.problems),
            *self._state.problems,
            self._storage.history.database.damage,
            self._storage.spectra.database.damage,
            *self._storage.disk.troubles.copy().values(),
            *self._worker.troubles.copy().values(),
            *self._reloader.troubles.values(),
            *views.problems_of_all(machines),
            OVERLOAD if time.monotonic() < self._inbox.last_drop_s + OVERLOAD_SHOWN_S else None,
            self.web.trouble,
        ]
        return AgentStatus(
            agent=self.config.agent,
            started_s=self._started_s,
            machines=len(machines),
            broker=link.settings.address if link else None,
            connected=bool(link and link.connected),
            events_waiting=self._state.events.waiting,
            events_lost=self._state.events.lost,
            reloads=self._reloader.reloads,
            problems=tuple(encodable(str(problem)) for problem in problems if problem),
        )
