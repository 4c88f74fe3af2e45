"""Checks each baseline that has been learned live, and has it fitted off the scoring loop."""

import logging
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

from edge_agent.daemon.baseline import remove_unused
from edge_agent.daemon.chores import Chores, explain
from edge_agent.daemon.fleet import Fleet
from edge_agent.daemon.inbox import Inbox
from edge_agent.daemon.machine import Machine
from edge_agent.daemon.models import Loaded
from edge_agent.errors import StethosError
from edge_agent.model.bundle import Model
from edge_agent.model.collector import remembered, with_best_window
from edge_agent.model.features import SUFFIX, FeatureSet
from edge_agent.model.learner import Learner

# The agent has screened the waveforms, which tell more than their features can.
LEARN = [sys.executable, "-P", "-m", "edge_agent", "learn", "--force"]
FIT_WITHIN_S = 600

log = logging.getLogger(__name__)


class School:
    def __init__(self, fleet: Fleet, inbox: Inbox, worker: Chores) -> None:
        self._fleet, self._inbox, self._worker = fleet, inbox, worker

    def tick(self) -> None:
        for machine in self._fleet.machines.values():
            learner = machine.learning.learner
            if (
                learner
                and learner.progress.is_complete
                and not machine.learning.fitting
                and self._worker.idle
            ):
                self._check(machine, learner)

    def _check(self, machine: Machine, learner: Learner) -> None:
        defect = learner.progress.screening.defect() or machine.open_finding
        if defect and not learner.progress.forced:
            refusal = StethosError(
                f"the machine shows a defect. {defect}", "Repair it, or learn again with --force"
            )
            self._finish(machine, learner, Path(), str(refusal))
            return
        if defect:
            log.warning("%s: learning a baseline by force, in spite of this: %s", machine.name, defect)
        machine.learning.fitting = True
        self._worker.add("fit a baseline", partial(self._fit, machine, learner, machine.choice.new_path()))

    def _fit(self, machine: Machine, learner: Learner, path: Path) -> None:
        outcome: Loaded
        try:
            heard = learner.heard()
            assert heard, "a complete learner has windows"
            heard = replace(heard, facts=remembered(heard.facts, heard.front_end))
            outcome = _learn_apart(with_best_window(heard), path)
        except Exception as error:
            outcome = explain(error)
        self._inbox.call(partial(self._finish, machine, learner, path, outcome))

    def _finish(self, machine: Machine, learner: Learner, path: Path, outcome: Loaded) -> None:
        choice = machine.choice
        if machine.learning.learner is not learner or self._fleet.machines.get(machine.name) is not machine:
            return
        if isinstance(outcome, str):
            machine.learning.end(f"No baseline was learned: {outcome}")
        else:
            machine.learning.end()
            choice.adopt(path, outcome)
            log.info("%s: learned a baseline from %.0f s of running", machine.name, learner.progress.done_s)
            self._worker.add("remove old baselines", partial(remove_unused, choice.folder, choice.record))
        self._fleet.refresh(machine)
        self._fleet.ledger.commit()


def _learn_apart(healthy: FeatureSet, path: Path) -> Model:
    """In a process of its own, so that the fitting's libraries and their memory leave with it."""
    path.parent.mkdir(parents=True, exist_ok=True)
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
