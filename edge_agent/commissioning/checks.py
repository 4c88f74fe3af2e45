"""Tests everything that a config names, and says how to repair what fails."""

import os
import time
import uuid
from collections.abc import Generator, Iterator
from pathlib import Path

from msgspec.structs import replace

from edge_agent.commissioning.findings import Finding, Outcome
from edge_agent.commissioning.listening import as_a_guest
from edge_agent.commissioning.sensors import ask_agent, try_sensors
from edge_agent.commissioning.trial import Trial
from edge_agent.config import Config, MqttSettings, WebSettings, read_secret
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.monitor.events import AlarmKind, Event, Severity, Transition, moment
from edge_agent.publish.sender import send_events
from edge_agent.publish.topics import Topics
from edge_agent.web.client import Client, NotRunningError
from edge_agent.web.sockets import open_port


def check_all(config: Config, *, seconds: float, test_alarm: bool) -> Iterator[Finding]:
    yield Finding(Outcome.OK, "config", f"agent {config.agent}, {len(config.machines)} machine(s)")
    yield _state_folder(config.state_dir)
    agent = Client(config.state_dir)
    watched = yield from _running_agent(agent)
    if config.web.enabled and not watched:
        yield _page(config.web)
    broker = _broker(config.mqtt)
    yield broker
    if test_alarm:
        yield _test_alarm(config)
    models = yield from _models(config)

    trials = []
    for name, machine in config.machines.items():
        if name in watched and machine.source.exclusive:
            yield ask_agent(agent, name)
        elif machine.needs_broker and broker.outcome is Outcome.FAILED:
            yield Finding(Outcome.UNPROVEN, name, "It reads from the broker. Mend that first.")
        else:
            trials.append(Trial(name, machine, models.get(machine.model) if machine.model else None))
    yield from try_sensors(trials, config.mqtt if broker.outcome is Outcome.OK else None, seconds)


def _running_agent(agent: Client) -> Generator[Finding, None, set[str]]:
    """Returns the machines that it watches."""
    try:
        problems, machines = agent.status().problems, agent.overview()
    except (NotRunningError, NotADirectoryError):
        return set()
    except StethosError as error:
        yield Finding(Outcome.FAILED, "agent", str(error))
        return set()
    yield from (Finding(Outcome.FAILED, "agent", problem) for problem in problems)
    if not problems:
        yield Finding(Outcome.OK, "agent", "is running")
    return {machine.name for machine in machines}


def _models(config: Config) -> Generator[Finding, None, dict[Path, Model]]:
    """Returns those that load."""
    models = {}
    for path in dict.fromkeys(machine.model for machine in config.machines.values() if machine.model):
        try:
            models[path] = Model.load(path)
            yield Finding(Outcome.OK, "model", f"{path} passes its self-test")
        except (StethosError, OSError) as error:
            yield Finding(Outcome.FAILED, "model", str(error))
    return models


def _state_folder(folder: Path) -> Finding:
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK):
        return Finding(Outcome.OK, "state", f"{folder} can be written")
    return Finding(
        Outcome.FAILED, "state", f"This user cannot write {folder}. Change its owner, or `state_dir`."
    )


def _page(web: WebSettings) -> Finding:
    try:
        if web.token_file:
            read_secret(web.token_file)
        open_port(web).close()
    except StethosError as error:
        return Finding(Outcome.FAILED, "page", str(error))
    except OSError as error:
        cause = f"Port {web.port} on {web.host} cannot be opened: {os.strerror(error.errno or 0)}"
        return Finding(Outcome.FAILED, "page", f"{cause}. Give `web` another `port` or `host`.")
    return Finding(Outcome.OK, "page", f"port {web.port} on {web.host} is free")


def _broker(broker: MqttSettings | None) -> Finding:
    if broker is None:
        return Finding(Outcome.UNPROVEN, "broker", "None is set, so alarms stay on the page. Add `mqtt`.")
    try:
        send_events(as_a_guest(broker), [])
    except StethosError as error:
        return Finding(Outcome.FAILED, "broker", str(error))
    return Finding(Outcome.OK, "broker", f"{broker.address} accepts the login")


def _test_alarm(config: Config) -> Finding:
    """It is cleared at once, so that no subscriber is left with an open alarm."""
    if config.mqtt is None:
        return Finding(Outcome.FAILED, "test alarm", "There is no broker to send it to. Add `mqtt`.")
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
    cleared = replace(raised, id=f"{episode}-cleared", state=Transition.CLEARED)
    try:
        send_events(as_a_guest(config.mqtt), [raised, cleared], agent=config.agent)
    except StethosError as error:
        return Finding(Outcome.FAILED, "test alarm", str(error))
    return Finding(Outcome.OK, "test alarm", f"raised and cleared on {Topics(config.agent).event(machine)}")
