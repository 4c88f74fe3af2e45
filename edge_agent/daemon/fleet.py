"""All the machines: their sources, their models, and what falls due for them."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from edge_agent.clock import CLOCK
from edge_agent.config import Config, MachineSettings
from edge_agent.control import UnknownError
from edge_agent.daemon import views
from edge_agent.daemon.baseline import ModelChoice, latest_baselines
from edge_agent.daemon.chores import Chores
from edge_agent.daemon.inbox import Inbox, Lane
from edge_agent.daemon.ledger import Ledger
from edge_agent.daemon.machine import Machine
from edge_agent.daemon.models import Loaded
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.monitor.events import Event
from edge_agent.monitor.state import from_events
from edge_agent.publish.link import Receive
from edge_agent.signal import Gap
from edge_agent.sources.live.hub import Release, SourceHub
from edge_agent.sources.live.items import FileRead, Item
from edge_agent.sources.live.settings import MqttSource, burst_interval_s
from edge_agent.store.evidence import Evidence
from edge_agent.store.folder import learned_models
from edge_agent.store.history import History
from edge_agent.store.records import MachineRecord

ALL_TAPES_BYTES = 32_000_000
OVERLOAD_SHOWN_S = 60.0
# Until then, metrics wait for a reading, so that each start does not publish empty ones.
WARM_UP_S = 10.0
REMOVED = "The machine was removed from the config or renamed, and is no longer watched"

log = logging.getLogger(__name__)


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
        self._clock_stepped_s = CLOCK.stepped_s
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

    def configure(self, config: Config, models: Mapping[Path, Loaded]) -> None:
        """Changes only what differs. If it raises, nothing has changed."""
        configured = {name: self._configured(name, each, models) for name, each in config.machines.items()}
        for name in self.machines.keys() & configured.keys():
            self._check_fits(self.machines[name], config.machines[name], configured[name])
        for name in self.machines.keys() - config.machines.keys():
            self._remove(name)
        self.ledger.commit()
        records = self.ledger.state.records()
        for name in (gone := records.keys() - config.machines.keys()):
            self.ledger.retire(name, records[name], CLOCK.now_s(), REMOVED)
        for name, settings in config.machines.items():
            if name not in self.machines:
                self.machines[name] = self._restore(config, name, records.get(name), configured[name])
            machine = self.machines[name]
            machine.tape.budget_bytes = ALL_TAPES_BYTES / len(config.machines)
            machine.settings = settings
            machine.choice.configure(configured[name])
            self.refresh(machine)
        if self.ledger.courier and config.mqtt:
            self.ledger.courier.configure(config.mqtt, self.machines, gone)

    def swap_model(self, path: Path, model: Model) -> None:
        """For every machine whose config names `path`. Raises if it does not fit one, which keeps its own."""
        misfits = []
        for machine in [machine for machine in self.machines.values() if machine.settings.model == path]:
            try:
                self._check_fits(machine, machine.settings, model)
            except StethosError as error:
                misfits.append(error)
                continue
            machine.choice.configure(model)
            self.refresh(machine)
        if misfits:
            raise misfits[0]

    def supply_model(self, path: Path, loaded: Loaded) -> None:
        """The outcome of another try at a model that has not loaded so far."""
        for machine in self.machines.values():
            waiting = machine.settings.model == path and isinstance(machine.choice.configured, str)
            if waiting and loaded != machine.choice.configured:
                machine.choice.configure(loaded)
                self.refresh(machine)

    def supply_baseline(self, machine: Machine, path: Path, loaded: Loaded) -> None:
        missing = machine.choice.missing
        machine.choice.retry(path, loaded)
        if machine.choice.missing != missing and self.machines.get(machine.name) is machine:
            self.refresh(machine)

    def refresh(self, machine: Machine) -> None:
        """Follows a change of a machine's settings, model or learning."""
        attached = self._lanes[machine.name][1] if machine.name in self._lanes else None
        if attached not in (None, machine.hookup):
            machine.learning.start_again()  # what it has heard was another signal
        if attached != machine.hookup or (machine.unscored_files and not machine.choice.missing):
            self._attach(machine)
        machine.plant.listen(machine.settings, self._subscribe)
        machine.refresh()
        self.ledger.enter(machine)

    def take(self, lane: Lane, item: Item) -> None:
        machine = self.machines[lane.machine]
        if isinstance(item, FileRead):
            for key in machine.files_done(item.key):
                self.ledger.state.mark_read(machine.name, key)
            self.ledger.enter(machine)
        else:
            self._run(machine, partial(machine.take, item))
        if machine.dropped_samples != lane.dropped_samples:
            machine.dropped_samples = lane.dropped_samples
            self._overloaded_until_s = time.monotonic() + OVERLOAD_SHOWN_S

    def tick(self, elapsed_s: float) -> None:
        self._follow_clock()
        courier = self.ledger.courier
        for machine in self.machines.values():
            source = machine.settings.source
            trouble = (
                courier.link.trouble_on(source.topic) if courier and isinstance(source, MqttSource) else None
            )
            self._run(machine, partial(machine.tick, elapsed_s, link_trouble=trouble))
            if machine.needs_recording:
                self.ledger.enter(machine)
        self._show_metrics(CLOCK.now_s())

    def stop(self) -> None:
        """Does not wait for the sources. `join` does."""
        for name in list(self.machines):
            self._remove(name)

    def join(self) -> None:
        self._hub.close()

    def _run(self, machine: Machine, step: Callable[[float], list[Event]]) -> None:
        try:
            events = step(CLOCK.now_s())
        except Exception as error:
            events = machine.fail(error, CLOCK.now_s())
        if events:
            self.ledger.enter(machine, events)
            self._metrics_due_s[machine.name] = 0.0

    def _follow_clock(self) -> None:
        step_s, self._clock_stepped_s = CLOCK.stepped_s - self._clock_stepped_s, CLOCK.stepped_s
        if step_s:
            log.warning("The computer's clock was set by %+.0f s, and the agent now follows it", step_s)
        for machine in self.machines.values() if step_s < 0 else ():
            for alarm in machine.pipeline.monitor.alarms.values():
                alarm.follow_clock_back(-step_s)
            self.ledger.enter(machine)

    def _configured(
        self, name: str, settings: MachineSettings, models: Mapping[Path, Loaded]
    ) -> Loaded | None:
        """A model whose files have gone bad since it was loaded stays in use."""
        loaded, machine = models[settings.model] if settings.model else None, self.machines.get(name)
        if isinstance(loaded, str) and machine and machine.settings.model == settings.model:
            return machine.choice.configured
        return loaded

    def _restore(
        self, config: Config, name: str, record: MachineRecord | None, model: Loaded | None
    ) -> Machine:
        """Without a usable record, open alarms come from the journal, and the baseline from its folder."""
        folder, state = learned_models(config.state_dir, name), self.ledger.state
        choice = ModelChoice(folder, record.baselines if record else latest_baselines(folder), model)
        if record:
            try:
                return self._new_machine(name, config.machines[name], choice, record.pipeline)
            except ValueError:
                state.database.mark_damaged()
        return self._new_machine(name, config.machines[name], choice, from_events(name, state.journal(name)))

    def _check_fits(self, machine: Machine, settings: MachineSettings, model: Loaded | None) -> None:
        try:
            if isinstance(model, Model) and model is not machine.choice.configured:
                machine.check_fits(settings, model)
        except StethosError as error:
            raise StethosError(
                f"{settings.model} does not fit {machine.name}: {error.cause}", error.repair
            ) from error

    def _attach(self, machine: Machine) -> None:
        source, facts = machine.settings.source, machine.settings.facts
        lane = Lane(machine.name, live=source.live, continuous=not burst_interval_s(source, facts))
        lane.dropped_samples = machine.dropped_samples
        if machine.name in self._lanes:
            self._inbox.close(self._lanes[machine.name][0])
            self._inbox.put(lane, Gap(rewinds=bool(machine.unscored_files)))
        self._lanes[machine.name] = lane, machine.hookup
        machine.restart_sensor()
        deliver = partial(self._inbox.put, lane)
        self._hub.attach(
            machine.name, source, facts, deliver, remembered=machine.remembered, rows=machine.rows
        )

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
            has_news = warmed_up or machine.reading or not machine.sensor_works
            if has_news and now_s >= self._metrics_due_s.get(name, 0.0):
                offset_s = period_s * place / len(self.machines)
                self._metrics_due_s[name] = now_s + period_s - (now_s - offset_s) % period_s
                courier.show_metrics(views.summary(machine), time_s)
