"""Learns baselines live: it hands out learners, and has each fitted off the scoring loop when it is full."""

import logging
import subprocess
import sys
from functools import partial
from pathlib import Path

from edge_agent.daemon.baseline import remove_unused
from edge_agent.daemon.chores import Chores, explain
from edge_agent.daemon.fleet import Fleet
from edge_agent.daemon.inbox import Inbox
from edge_agent.daemon.machine import Machine
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.model.collector import ENOUGH_WINDOWS, FeatureCollector
from edge_agent.model.features import SUFFIX, FeatureSet

# A learner holds raw samples until it has heard enough to choose its features.
MOST_BEGINNERS = 50
LEARN = [sys.executable, "-P", "-m", "edge_agent", "learn"]
FIT_WITHIN_S = 600

log = logging.getLogger(__name__)


class School:
    def __init__(self, fleet: Fleet, inbox: Inbox, worker: Chores) -> None:
        self._fleet, self._inbox, self._worker = fleet, inbox, worker

    def tick(self) -> None:
        pupils = [machine for machine in self._fleet.machines.values() if machine.choice.learning]
        beginners = sum(_is_beginner(machine) for machine in pupils)
        for machine in pupils:
            choice = machine.choice
            if choice.learner is None and beginners < MOST_BEGINNERS:
                choice.learner = FeatureCollector(machine.pipeline.facts)
                beginners += 1
            elif choice.learner and choice.full and not choice.fitting and self._worker.idle:
                choice.fitting = True
                self._worker.add(
                    "fit a baseline", partial(self._fit, machine, choice.learner, choice.new_path())
                )

    def _fit(self, machine: Machine, learner: FeatureCollector, path: Path) -> None:
        outcome: Model | str
        try:
            outcome = _learn_apart(learner.finish(), path)
        except Exception as error:
            outcome = explain(error)
        self._inbox.call(partial(self._graduate, machine, learner, path, outcome))

    def _graduate(
        self, machine: Machine, learner: FeatureCollector, path: Path, outcome: Model | str
    ) -> None:
        choice = machine.choice
        if choice.learner is not learner or self._fleet.machines.get(machine.name) is not machine:
            return
        if isinstance(outcome, str):
            choice.fail(outcome)
        else:
            choice.adopt(path, outcome)
            log.info("%s: learned a baseline from %.0f s of signal", machine.name, learner.seconds)
            self._worker.add("remove old baselines", partial(remove_unused, choice.folder, choice.record))
        self._fleet.refresh(machine)
        self._fleet.ledger.commit()


def _learn_apart(healthy: FeatureSet, path: Path) -> Model:
    """In a process of its own, so that the fitting's libraries and their memory leave with it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if not healthy.recordings:
        raise StethosError("No usable signal came", "Check the sensor, and learn for longer")
    healthy.save(features := path.with_name(f"heard{SUFFIX}"))
    done = subprocess.run(
        [*LEARN, features, "--out", path],
        capture_output=True,
        text=True,
        errors="replace",
        timeout=FIT_WITHIN_S,
    )
    features.unlink()
    if done.returncode:
        said = done.stderr.strip().rpartition("\n")[2].removeprefix("stethos: ")
        raise StethosError(said or "The fitting was stopped", "Then learn again")
    return Model.load(path)


def _is_beginner(machine: Machine) -> bool:
    """One whose sensor is dead gathers nothing more, and must not keep the others waiting."""
    learner = machine.choice.learner
    return learner is not None and learner.seconds < ENOUGH_WINDOWS and not machine.trouble
