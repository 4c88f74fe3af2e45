"""The agent: one loop that scores every machine, and the few threads that serve it.

sources -> inbox -> scoring loop -> state.db -> outbox -> MQTT thread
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

from edge_agent import web
from edge_agent.clock import CLOCK
from edge_agent.config import Config, WebSettings
from edge_agent.control import AgentStatus
from edge_agent.daemon.chores import Chores
from edge_agent.daemon.commands import MAX_COMMAND_BYTES, obey_message
from edge_agent.daemon.courier import Courier
from edge_agent.daemon.desk import Desk
from edge_agent.daemon.fleet import Fleet
from edge_agent.daemon.inbox import Inbox
from edge_agent.daemon.ledger import Ledger
from edge_agent.daemon.notify import Herald
from edge_agent.daemon.reloading import Reloader
from edge_agent.daemon.school import School
from edge_agent.daemon.witness import KEEP_EVIDENCE
from edge_agent.errors import encodable
from edge_agent.store.evidence import Evidence
from edge_agent.store.folder import locked
from edge_agent.store.history import History
from edge_agent.store.state import StateStore

TICK_S = 0.5
# While the agent itself stands still it cannot tell whether a sensor is silent.
LONGEST_TICK_S = 2.0
SAVE_STATE_EVERY_S = 300.0
SAVE_HISTORY_EVERY_S = 30.0
SAVE_HISTORY_EVERY_S_PER_MACHINE = 0.5
STOP_WITHIN_S = 3.5
MAX_WAITING_COMMANDS = 1000
MEGABYTE = 1e6

log = logging.getLogger(__name__)


class Agent:
    """Runs on its own threads from entering the context until `stop`, or until the context is left."""

    def __init__(self, config: Config) -> None:
        self.config = config
        self._inbox = Inbox()
        self._herald = Herald()
        self._stopping = self.failed = False
        self._ended = threading.Event()
        self._loop = threading.Thread(target=self._run, name="scoring", daemon=True)
        self._started_s = CLOCK.now_s()

    def __enter__(self) -> Self:
        with ExitStack() as opened:
            opened.enter_context(locked(self.config.state_dir))
            self._assemble(opened)
            self._reloader.start(self.config)
            self.web = web.serve(self.control, self.config.web, self.config.state_dir)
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
        state = StateStore(config.state_dir)
        opened.callback(state.database.close)
        self._history = History(config.state_dir, config.storage.history_mb * MEGABYTE)
        opened.callback(self._history.database.close)
        self._evidence = Evidence(config.state_dir, config.storage.evidence_mb * MEGABYTE)
        self._disk, self._worker = Chores("disk"), Chores("models")
        opened.callback(self._worker.finish, 0)
        opened.callback(self._disk.finish, STOP_WITHIN_S)
        self._disk.add("keep history", self._history.database.verify)
        self.courier = Courier(config.agent, config.mqtt, state, self._on_command) if config.mqtt else None
        self._ledger = Ledger(state, self._evidence, self.courier)
        self._fleet = Fleet(self._inbox, self._ledger, self._history, self._evidence, self._disk)
        opened.callback(self._fleet.join)
        self._school = School(self._fleet, self._inbox, self._worker)
        self._reloader = Reloader(self._fleet, self._inbox, self._worker, self._follow)
        self.control = Desk(self._inbox, self._fleet, self._history, self._evidence, self._status)

    def _follow(self, config: Config) -> None:
        """The parts of a new config that do not concern machines."""
        self._history.quota_bytes = config.storage.history_mb * MEGABYTE
        self._evidence.quota_bytes = config.storage.evidence_mb * MEGABYTE
        self._disk.add(KEEP_EVIDENCE, self._evidence.survey)
        if config.web != self.config.web:
            self._worker.add("move the page", partial(self._move_page, config.web))
        self.config = config

    def _move_page(self, settings: WebSettings) -> None:
        self.web.close()
        self.web = web.serve(self.control, settings, self.config.state_dir)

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
                running.callback(self._ledger.commit, insist=True)
                if self.courier:
                    running.enter_context(self.courier)
                running.callback(self._wind_down)
                self._ledger.commit()
                self._herald.ready(self.config)
                self._score_until_stopped()
        except Exception:
            log.exception("The scoring loop has failed")
            self.failed = True
        self._ended.set()

    def _score_until_stopped(self) -> None:
        inbox, fleet, ledger = self._inbox, self._fleet, self._ledger
        ticked_s = self._state_saved_s = self._history_saved_s = time.monotonic()
        while not self._stopping:
            if call := inbox.next_call(min(ticked_s + TICK_S, ledger.due_s) - time.monotonic()):
                call()
            if taken := inbox.next_item():
                fleet.take(*taken)
            if (now_s := time.monotonic()) >= ticked_s + TICK_S:
                self._tick(now_s, min(now_s - ticked_s, LONGEST_TICK_S))
                ticked_s = now_s
            elif now_s >= ledger.due_s:
                ledger.commit()

    def _tick(self, now_s: float, elapsed_s: float) -> None:
        self._fleet.tick(elapsed_s)
        self._school.tick()
        self._reloader.tick(now_s)
        self._save_what_is_due(now_s)
        status = self._status()
        if self._herald.report(status) and self.courier:
            self.courier.show_health(status)
        if self.courier and not self.courier.link.alive:
            raise RuntimeError("the MQTT thread has ended")

    def _save_what_is_due(self, now_s: float) -> None:
        machines = self._fleet.machines
        if now_s - self._state_saved_s > SAVE_STATE_EVERY_S:
            self._state_saved_s = now_s
            for machine in machines.values():
                self._ledger.enter(machine)
        self._ledger.commit()
        # Each save rewrites a few pages for each machine, so a large fleet saves less often.
        every_s = SAVE_HISTORY_EVERY_S + SAVE_HISTORY_EVERY_S_PER_MACHINE * len(machines)
        if self._history.crowded or now_s - self._history_saved_s > every_s:
            self._history_saved_s = now_s
            self._disk.add(KEEP_EVIDENCE, self._evidence.check_disk)
            self._disk.add("keep history", self._history.save)

    def _wind_down(self) -> None:
        self._herald.stopping()
        self._fleet.stop()
        self._ledger.commit(insist=True)
        self._disk.add("keep history", self._history.save)

    def _status(self) -> AgentStatus:
        state, link = self._ledger.state, self.courier.link if self.courier else None
        machines = self._fleet.machines.values()
        problems = [
            link and link.trouble,
            self.courier and self.courier.trouble,
            state.trouble,
            state.damage,
            self._history.database.damage,
            *self._disk.troubles.copy().values(),
            *self._worker.troubles.copy().values(),
            *self._reloader.troubles.values(),
            *(f"{each.name}: {problem}" for each in machines for problem in each.problems),
            self._fleet.trouble,
            self.web.trouble,
        ]
        return AgentStatus(
            agent=self.config.agent,
            started_s=self._started_s,
            machines=len(machines),
            broker=link.settings.address if link else None,
            connected=bool(link and link.connected),
            events_waiting=link.outbox.events_waiting if link else 0,
            events_lost=state.events_lost,
            reloads=self._reloader.reloads,
            problems=tuple(encodable(problem) for problem in problems if isinstance(problem, str)),
        )
