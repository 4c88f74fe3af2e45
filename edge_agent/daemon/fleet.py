"""All the machines of the config, and what falls due for them."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path

from edge_agent.clock import CLOCK
from edge_agent.config.settings import Config
from edge_agent.control import UnknownError
from edge_agent.daemon.committer import Committer
from edge_agent.daemon.machine import Machine, MachineServices
from edge_agent.daemon.model_choice import ModelChoice, latest_baselines
from edge_agent.daemon.models import Loaded
from edge_agent.daemon.shared_operation import SharedOperation
from edge_agent.dsp.batching import Steps, run_together
from edge_agent.errors import StethosError
from edge_agent.monitor.state import from_events
from edge_agent.mqtt.link import Link
from edge_agent.signal import Block
from edge_agent.sources.items import FileRead, Item
from edge_agent.store.folder import learned_models
from edge_agent.store.state import StateStore

REMOVED = "The machine was removed from the config or renamed, and is no longer watched"

log = logging.getLogger(__name__)


class Fleet:
    """It belongs to the scoring loop."""

    def __init__(self, services: MachineServices, state: StateStore, committer: Committer) -> None:
        self.machines: dict[str, Machine] = {}
        self.state, self.committer = state, committer
        self._services, self._shared = services, SharedOperation()
        self._clock_stepped_s = CLOCK.stepped_s

    def __getitem__(self, name: str) -> Machine:
        if name not in self.machines:
            raise UnknownError(f"There is no machine {name[:80]!r}", "See `stethos status` for the names")
        return self.machines[name]

    def sensors_of(self, name: str) -> list[Machine]:
        """All of the asset with this name, or of the one that this machine is part of."""
        asset = self.machines[name].settings.asset if name in self.machines else name
        return [each for each in self.machines.values() if asset and each.settings.asset == asset] or [
            self[name]
        ]

    def configure(self, config: Config, models: Mapping[Path, Loaded]) -> list[str]:
        """Gives the machines that are gone. If it raises, nothing has changed."""
        loaded = {name: models[each.model] if each.model else None for name, each in config.machines.items()}
        for name in self.machines.keys() & loaded.keys():
            self.machines[name].check_fits(config.machines[name], loaded[name])
        for name in self.machines.keys() - loaded.keys():
            self.remove(name)
        self.committer.commit()
        for name, settings in config.machines.items():
            if name in self.machines:
                self.machines[name].configure(settings, loaded[name])
            else:
                self.machines[name] = self._restore(config, name, loaded[name])
            self.committer.add(self.machines[name])
        return list(self.state.records.keys() - loaded.keys())

    def retire(self, gone: list[str]) -> None:
        """Only once the outputs are configured, so that each hears how these machines' alarms end."""
        for name in gone:
            self.committer.retire(name, CLOCK.now_s(), REMOVED)

    def offer_model(self, path: Path, loaded: Loaded) -> None:
        """To every machine whose config names `path`. Raises if one keeps the model that it has."""
        refusals = []
        for machine in [each for each in self.machines.values() if each.settings.model == path]:
            try:
                machine.check_fits(machine.settings, loaded)
                machine.configure(machine.settings, loaded)
                if isinstance(loaded, StethosError) and machine.choice.configured is not loaded:
                    refusals.append(loaded)
            except StethosError as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def take(self, items: Iterable[tuple[str, Item]]) -> None:
        """The sensors of an asset go one after another, since each may tell the next how it runs."""
        by_asset: dict[str, list[tuple[Machine, Item]]] = {}
        for name, item in items:
            machine = self.machines[name]
            by_asset.setdefault(machine.settings.asset or name, []).append((machine, item))
        run_together(map(self._take_in_turn, by_asset.values()))

    def tick(self, elapsed_s: float, link: Link | None) -> None:
        self._follow_clock()
        for machine in self.machines.values():
            topic = machine.settings.source.broker_topic
            trouble = link.trouble_on(topic) if link and topic else None
            try:
                events = machine.tick(elapsed_s, CLOCK.now_s(), str(trouble) if trouble else None)
            except Exception as error:
                events = machine.fail(error, CLOCK.now_s())
            if events or machine.needs_recording:
                self.committer.add(machine, events)

    def remove(self, name: str) -> None:
        """It does not wait for the source to end."""
        self.machines[name].close()
        self.committer.add(self.machines.pop(name))

    def _take_in_turn(self, items: list[tuple[Machine, Item]]) -> Steps[None]:
        for machine, item in items:
            if isinstance(item, FileRead):
                for key in machine.files_done(item.key):
                    self.state.mark_read(machine.name, key)
                self.committer.add(machine)
                continue
            if isinstance(item, Block):
                item = self._shared.completed(machine, item)
            try:
                events = (yield from machine.take(item, CLOCK.now_s())).events
            except Exception as error:
                events = machine.fail(error, CLOCK.now_s())
            if events:
                self.committer.add(machine, events)
            if isinstance(item, Block):
                self._shared.note(machine)

    def _follow_clock(self) -> None:
        step_s, self._clock_stepped_s = CLOCK.stepped_s - self._clock_stepped_s, CLOCK.stepped_s
        if step_s:
            log.warning("The computer's clock was set by %+.0f s, and the agent now follows it", step_s)
        for machine in self.machines.values() if step_s < 0 else ():
            for alarm in machine.pipeline.monitor.alarms.values():
                alarm.follow_clock_back(-step_s)
            self.committer.add(machine)

    def _restore(self, config: Config, name: str, model: Loaded | None) -> Machine:
        """Without a usable record, open alarms come from the event log, and the baseline from its folder."""
        folder, record = learned_models(config.state_dir, name), self.state.records.get(name)
        choice = ModelChoice(folder, record.baselines if record else latest_baselines(folder))
        choice.configure(model)
        if record:
            try:
                return Machine(name, config.machines[name], choice, record.pipeline, self._services)
            except ValueError:
                self.state.database.mark_damaged()
        saved = from_events(name, self.state.events.of(name))
        return Machine(name, config.machines[name], choice, saved, self._services)
