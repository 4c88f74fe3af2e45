"""Tests everything that a config names, and says how to repair what fails."""

import os
import time
import uuid
from collections.abc import Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from edge_agent.commissioning.broker import check_broker
from edge_agent.commissioning.drives import check_drives
from edge_agent.commissioning.notifications import check_addresses
from edge_agent.commissioning.results import CheckResult, failed, ok, unproven
from edge_agent.commissioning.sensors import ask_agent, try_sensors
from edge_agent.config.settings import Config, WebSettings
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.monitor.events import AlarmKind, Event, Severity, Transition, moment
from edge_agent.secret_file import read_secret
from edge_agent.web.client import Client, NotRunningError
from edge_agent.web.sockets import open_port, why_not_opened


def check_all(config: Config, *, seconds: float, test_alarm: bool) -> Iterator[CheckResult]:
    yield ok("config", f"agent {config.agent}, {len(config.machines)} machine(s)")
    yield _state_folder(config.state_dir)
    agent = Client(config.state_dir)
    watched = yield from _running_agent(agent)
    if config.web.enabled and not watched:
        yield _page(config.web)
    test_events = _test_events(config) if test_alarm else []
    broker_works = False
    if config.mqtt or not config.notify:
        broker_works = yield from check_broker(config, test_events)
    yield from check_addresses(config, test_events[0] if test_events else None)
    if test_alarm and not (config.mqtt or config.notify):
        yield failed("test alarm", "There is nowhere to send it. Add `mqtt` or `notify`.")
    models = yield from _models(config)

    yield from check_drives(config.machines)
    to_try = {}
    for name, machine in config.machines.items():
        if name in watched and machine.source.exclusive:
            yield ask_agent(agent, name)
        elif machine.needs_broker and not broker_works:
            yield unproven(name, "It reads from the broker. Mend that first.")
        else:
            to_try[name] = machine
    yield from try_sensors(to_try, models, config.mqtt if broker_works else None, seconds)


def _running_agent(agent: Client) -> Generator[CheckResult, None, set[str]]:
    """Returns the machines that it watches."""
    try:
        problems, machines = agent.status().problems, agent.overview()
    except NotRunningError, NotADirectoryError:
        return set()
    except StethosError as error:
        yield failed("agent", str(error))
        return set()
    yield from (failed("agent", problem) for problem in problems)
    if not problems:
        yield ok("agent", "is running")
    return {machine.name for machine in machines}


def _models(config: Config) -> Generator[CheckResult, None, dict[Path, Model]]:
    """Returns those that load."""
    models = {}
    for path in dict.fromkeys(machine.model for machine in config.machines.values() if machine.model):
        try:
            models[path] = Model.load(path)
            yield ok("model", f"{path} passes its self-test")
        except (StethosError, OSError) as error:
            yield failed("model", str(error))
    return models


def _state_folder(folder: Path) -> CheckResult:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return ok("state", f"{folder} can be written")
    return failed("state", f"This user cannot write {folder}. Change its owner, or `state_dir`.")


def _page(web: WebSettings) -> CheckResult:
    try:
        if web.token_file:
            read_secret(web.token_file)
        open_port(web).close()
    except StethosError as error:
        return failed("page", str(error))
    except OSError as error:
        cause = f"Port {web.port} on {web.host} cannot be opened: {why_not_opened(error)}"
        return failed("page", f"{cause}. Give `web` another `port` or `host`.")
    return ok("page", f"port {web.port} on {web.host} is free")


def _test_events(config: Config) -> list[Event]:
    """The alarm is cleared at once, so that no subscriber is left with an open one."""
    machine, episode = next(iter(config.machines)), f"test-{uuid.uuid4().hex}"
    raised = Event(
        id=episode,
        episode=episode,
        recording=None,
        time=moment(time.time()),
        machine=machine,
        alarm=AlarmKind.FAULT,
        state=Transition.RAISED,
        severity=Severity.WARNING,
        channel=None,
        diagnosis=None,
        message="TEST: this alarm comes from `stethos check`, and says nothing about the machine.",
        evidence={},
        test=True,
    )
    return [raised, replace(raised, id=f"{episode}-cleared", state=Transition.CLEARED)]
