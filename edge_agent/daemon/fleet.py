"""All the machines: their sources, their models, and what falls due for them."""

import time
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from edge_agent.config import Config, MachineSettings
from edge_agent.control import UnknownError
from edge_agent.daemon import views
from edge_agent.daemon.baseline import ModelChoice
from edge_agent.daemon.chores import Chores
from edge_agent.daemon.inbox import Inbox, Lane
from edge_agent.daemon.ledger import Ledger
from edge_agent.daemon.machine import Machine, hookup
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.publish.link import Receive
from edge_agent.signal import Gap
from edge_agent.sources.live.hub import Release, SourceHub
from edge_agent.sources.live.items import FileRead, Item
from edge_agent.sources.live.settings import burst_interval_s
from edge_agent.store.evidence import Evidence
from edge_agent.store.history import History
from edge_agent.store.state import MachineRecord

ALL_TAPES_BYTES = 32_000_000
OVERLOAD_SHOWN_S = 60.0
# Until then, metrics wait for a reading, so that each start does not publish empty ones.
WARM_UP_S = 10.0


class Fleet:
    """It belongs to the scoring loop."""

    def __init__(
        self, inbox: Inbox, ledger: Ledger, history: History, evidence: Evidence, disk: Chores
    ) -> None:
        self.machines: dict[str, Machine] = {}
        self.ledger = ledger
        self._inbox = inbox
        self._new_machine = partial(Machine, history=history, evidence=evidence, chores=disk)
        self._hub = SourceHub(subscribe=self._subscribe, is_read=ledger.state.is_read)
        self._lanes: dict[str, tuple[Lane, object]] = {}
        self._metrics_due_s: dict[str, float] = {}
        self._overloaded_until_s = 0.0
        self._warmed_up_s = time.monotonic() + WARM_UP_S

    @property
    def trouble(self) -> str | None:
        if time.monotonic() > self._overloaded_until_s:
            return None
        return "Scoring fell behind, and stale data was dropped. Check the computer's load."

    def __getitem__(self, name: str) -> Machine:
        if name not in self.machines:
            raise UnknownError(f"There is no machine {name[:80]!r}", "See `stethos status` for the names")
        return self.machines[name]

    def configure(self, config: Config, models: Mapping[Path, Model]) -> None:
        """Changes only what differs. If it raises, nothing has changed."""
        configured = {
            name: models[each.model] if each.model else None for name, each in config.machines.items()
        }
        for name in self.machines.keys() & configured.keys():
            self._check_fits(self.machines[name], config.machines[name], configured[name])
        self.ledger.commit()
        records = self.ledger.state.records()
        added = {
            name: self._restore(config, name, records.get(name, MachineRecord()), configured[name])
            for name in config.machines
            if name not in self.machines
        }
        for name in self.machines.keys() - config.machines.keys():
            self._remove(name)
        self.machines |= added
        for name, machine in self.machines.items():
            machine.tape.budget_bytes = ALL_TAPES_BYTES / len(self.machines)
            machine.settings = config.machines[name]
            machine.choice.configure(configured[name])
            self.refresh(machine)
        for machine in added.values():
            self.ledger.show_alarms(machine)
        if self.ledger.courier and config.mqtt:
            self.ledger.courier.configure(config.mqtt, self.machines, records.keys() - self.machines.keys())

    def swap_model(self, path: Path, model: Model) -> None:
        """For every machine whose config names `path`, or for none if it raises."""
        users = [machine for machine in self.machines.values() if machine.settings.model == path]
        for machine in users:
            self._check_fits(machine, machine.settings, model)
        for machine in users:
            machine.choice.configure(model)
            self.refresh(machine)

    def refresh(self, machine: Machine) -> None:
        """Follows a change of a machine's settings or model."""
        wanted = hookup(machine.settings, machine.choice.model)
        if (
            machine.name not in self._lanes
            or self._lanes[machine.name][1] != wanted
            or machine.unscored_files
        ):
            self._attach(machine, wanted)
        machine.plant.listen(machine.settings, self._subscribe)
        machine.refresh()
        self.ledger.enter(machine)

    def take(self, lane: Lane, item: Item) -> None:
        machine = self.machines[lane.machine]
        if isinstance(item, FileRead):
            for key in machine.files_done(item.key):
                self.ledger.state.mark_read(machine.name, key)
            self.ledger.enter(machine)
        elif events := machine.take(item):
            self.ledger.enter(machine, events)
            self._metrics_due_s[machine.name] = 0.0
        if machine.dropped_samples != lane.dropped_samples:
            machine.dropped_samples = lane.dropped_samples
            self._overloaded_until_s = time.monotonic() + OVERLOAD_SHOWN_S

    def tick(self, elapsed_s: float) -> None:
        time_s = time.time()
        for machine in self.machines.values():
            if events := machine.tick(elapsed_s, time_s):
                self.ledger.enter(machine, events)
                self._metrics_due_s[machine.name] = 0.0
        self._show_metrics(time_s)

    def stop(self) -> None:
        """Does not wait for the sources. `join` does."""
        for name in list(self.machines):
            self._remove(name)

    def join(self) -> None:
        self._hub.close()

    def _restore(self, config: Config, name: str, record: MachineRecord, model: Model | None) -> Machine:
        choice = ModelChoice(config.state_dir, name, record.baselines, model)
        return self._new_machine(name, config.machines[name], choice, record.pipeline)

    def _check_fits(self, machine: Machine, settings: MachineSettings, model: Model | None) -> None:
        try:
            if model and model is not machine.choice.configured:
                machine.check_fits(settings, model)
        except StethosError as error:
            raise StethosError(
                f"{settings.model} does not fit {machine.name}: {error.cause}", error.repair
            ) from error

    def _attach(self, machine: Machine, wanted: object) -> None:
        source, facts, model = machine.settings.source, machine.settings.facts, machine.choice.model
        lane = Lane(machine.name, live=source.live, continuous=not burst_interval_s(source, facts))
        lane.dropped_samples = machine.dropped_samples
        if machine.name in self._lanes:
            self._inbox.close(self._lanes[machine.name][0])
            self._inbox.put(lane, Gap())
        self._lanes[machine.name] = lane, wanted
        machine.restart_sensor()
        deliver, rows = partial(self._inbox.put, lane), bool(model and model.rows)
        self._hub.attach(machine.name, source, facts, deliver, remembered=machine.remembered, rows=rows)

    def _remove(self, name: str) -> None:
        machine = self.machines.pop(name)
        self._inbox.close(self._lanes.pop(name)[0])
        self._hub.detach(name)
        self._metrics_due_s.pop(name, None)
        machine.close()
        self.ledger.enter(machine)

    def _subscribe(self, topic: str, receive: Receive) -> Release:
        assert self.ledger.courier, "the config refuses a topic without a broker"
        return self.ledger.courier.link.subscribe(topic, receive)

    def _show_metrics(self, time_s: float) -> None:
        """Each machine has its own moment in the period, so that they do not all come at once."""
        courier, now_s = self.ledger.courier, time.monotonic()
        if courier is None or not courier.link.connected:
            return
        period_s, warmed_up = courier.metrics_every_s, now_s > self._warmed_up_s
        for place, (name, machine) in enumerate(self.machines.items()):
            has_news = warmed_up or machine.reading or machine.trouble
            if has_news and now_s >= self._metrics_due_s.get(name, 0.0):
                offset_s = period_s * place / len(self.machines)
                self._metrics_due_s[name] = now_s + period_s - (now_s - offset_s) % period_s
                courier.show_metrics(views.summary(machine), time_s)
