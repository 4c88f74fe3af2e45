"""Judges each machine's sensor, by listening to it or by asking the agent that holds it."""

import time
from collections.abc import Iterator

from edge_agent.commissioning.findings import Finding, Outcome
from edge_agent.commissioning.listening import Ear
from edge_agent.commissioning.trial import Trial
from edge_agent.config import MqttSettings
from edge_agent.monitor.events import AlarmKind
from edge_agent.monitor.reference import NORMAL, STOPPED, UNJUDGED
from edge_agent.sources.live.settings import FolderSource, silence_limit_s
from edge_agent.web.client import Client


def try_sensors(trials: list[Trial], broker: MqttSettings | None, seconds: float) -> Iterator[Finding]:
    with Ear(broker) as ear:
        running = {trial.name: trial for trial in trials}
        for trial in trials:
            trial.start(ear, hurry=True)
        deadline_s = time.monotonic() + seconds
        for heard in ear:
            if heard and heard.machine in running:
                running[heard.machine].take(heard.item)
                if _has_heard_enough(running[heard.machine], seconds):
                    ear.leave(running.pop(heard.machine).name)
            if time.monotonic() > deadline_s or not (running or any(map(_awaits_plant, trials))):
                break
        if broker and ear.link.trouble:
            yield Finding(Outcome.FAILED, "broker", ear.link.trouble)
    for trial in trials:
        trial.end()
        yield _verdict(trial, seconds)
        yield from _plant_findings(trial)


def _awaits_plant(trial: Trial) -> bool:
    return any(finding.outcome is Outcome.UNPROVEN for finding in _plant_findings(trial))


def _has_heard_enough(trial: Trial, seconds: float) -> bool:
    """A continuous sensor is heard to the end, because a wrong rate takes a while to show."""
    if trial.trouble or trial.file_ended:
        return True
    if trial.machine.source.live:
        return bool(trial.reading and trial.machine.every)
    return bool(trial.reading and trial.level.seconds >= seconds)


def _verdict(trial: Trial, seconds: float) -> Finding:
    machine, level, reading = trial.machine, trial.level, trial.reading
    if trial.trouble:
        return Finding(Outcome.FAILED, trial.name, trial.trouble)
    if not level.samples:
        return _silence(trial, seconds)
    if machine.vibration and not any(channel.unit for channel in level.stream.channels):
        return Finding(Outcome.FAILED, trial.name, "`vibration` limits need a unit. Set `unit` and `scale`.")
    if reading is None:
        return Finding(
            Outcome.UNPROVEN, trial.name, f"{level}, but too little to judge. Give more --seconds."
        )
    parts = [str(level)]
    if reading.velocity_mm_s is not None:
        parts.append(f"{reading.velocity_mm_s:.2f} mm/s")
    if reading.score is not None:
        parts.append(f"score {reading.score:.2f}, {reading.label}")
    if trial.lost_samples:
        parts.append(f"{trial.lost_samples:,} samples lost")
    text = "; ".join(parts)
    if reading.label not in (NORMAL, STOPPED, UNJUDGED):
        repair = "If the machine is healthy, check the mounting, `channel` and `scale`, or learn it anew."
        return Finding(Outcome.UNPROVEN, trial.name, f"{text}. {repair}")
    return Finding(Outcome.OK, trial.name, text)


def _silence(trial: Trial, seconds: float) -> Finding:
    source, cause = trial.machine.source, f"No data came in {seconds:g} s."
    if isinstance(source, FolderSource):
        return Finding(Outcome.UNPROVEN, trial.name, f"{cause} Save a recording in {source.path}.")
    if seconds < (silence_limit_s(source, trial.machine.facts) or 0.0):
        return Finding(Outcome.UNPROVEN, trial.name, f"{cause} Give more --seconds.")
    repair = "Check the sensor and its `source`, or set `every` if it sends bursts."
    return Finding(Outcome.FAILED, trial.name, f"{cause} {repair}")


def _plant_findings(trial: Trial) -> Iterator[Finding]:
    machine, plant = trial.machine, trial.plant
    for setting, value in ((machine.rpm_from, plant.rpm), (machine.running_from, plant.running)):
        if setting and value is None:
            cause = f"No usable value came on {setting.topic}"
            yield Finding(Outcome.UNPROVEN, trial.name, f"{cause}. Check `topic` and `key`.")
        elif setting:
            yield Finding(Outcome.OK, trial.name, f"{setting.topic} says {value}")


def ask_agent(agent: Client, name: str) -> Finding:
    detail = agent.machine(name)
    summary, held = detail.summary, "The running agent holds its sensor"
    if alarms := [each for each in summary.alarms if each.alarm is AlarmKind.SENSOR and each.active]:
        return Finding(Outcome.FAILED, name, f"{held}, and says: {detail.note or alarms[0].message}")
    if summary.data_age_s is None:
        return Finding(Outcome.UNPROVEN, name, f"{held}, and has had no data yet. Check again later.")
    return Finding(Outcome.OK, name, f"{held}: {summary.state}, data {summary.data_age_s:.0f} s old")
