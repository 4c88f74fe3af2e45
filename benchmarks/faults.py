"""Seeded faults of the agent, its disk, its clock, its sensors and the broker, while machines raise alarms.

The machines are simulated. The agent's log says which events there were, since its database gets damaged.

python -m benchmarks.faults [--faults 1000] [--seed 0]
"""

import argparse
import itertools
import random
import re
import resource
import shutil
import signal
import tempfile
import time
from pathlib import Path

import numpy as np

from edge_agent.web.client import Client
from tests.support.agent import RATE_HZ, RunningAgent, hum, learn_hum, write_config, write_wav
from tests.support.broker import Broker, flood, wait_for
from tests.support.damage import HARMS

MACHINES = ("pump", "fan", "gearbox")
KEEPALIVE_S = 1
# The subscriber is the witness, so the broker must keep for it whatever it has acknowledged.
PERSISTENT = ["persistence true", "max_queued_messages 0"]
STORED = ("state.db", "state.db", "state.db", "state.db-journal", "unsent.json", "history.db", "evidence/*/*")
LOGGED_EVENT = re.compile(r" ([\w-]+): \w+ \w+ \(\w+\): .* \[([0-9a-f]{16})\]$", re.MULTILINE)
# Python runs this in the agent as it starts, which lets a file set the agent's clock.
SETTABLE_CLOCK = """
import os, time
def ahead_s(true_time=time.time, flag=os.path.join(os.path.dirname(__file__), "ahead")):
    return true_time() + 86_400 * os.path.exists(flag)
time.time = ahead_s
"""


class Rig:
    def __init__(self, folder: Path, broker: Broker, agent: RunningAgent, seed: int) -> None:
        self.folder, self.broker, self.agent = folder, broker, agent
        self.random = random.Random(seed)
        self.client = Client(folder / "state")

    def pause(self, most_s: float = 0.6) -> None:
        time.sleep(self.random.uniform(0, most_s))

    def wait_for_an_event(self) -> None:
        """Of a machine that no fault is aimed at."""
        before = self.agent.log.count(" pump: fault ")
        wait_for(lambda: self.agent.log.count(" pump: fault ") > before, "the pump's next event")

    def harm_a_stored_file(self) -> None:
        if paths := sorted((self.folder / "state").glob(self.random.choice(STORED))):
            self.random.choice(HARMS)(self.random.choice(paths), self.random)

    def agent_killed(self) -> None:
        self.agent.stop(signal.SIGKILL)
        self.agent.start()

    def agent_killed_and_broker_down_at_its_start(self) -> None:
        self.agent.stop(signal.SIGKILL)
        self.broker.stop(signal.SIGTERM)
        self.agent.start()
        self.wait_for_an_event()
        self.broker.start()

    def broker_restarted(self) -> None:
        self.broker.stop(signal.SIGTERM)
        self.pause()
        self.broker.start()

    def broker_frozen(self) -> None:
        self.broker.freeze()
        self.pause(4 * KEEPALIVE_S)
        self.broker.thaw()

    def agent_killed_while_broker_frozen(self) -> None:
        self.broker.freeze()
        self.wait_for_an_event()
        self.agent.stop(signal.SIGKILL)
        self.broker.thaw()
        self.agent.start()

    def file_damaged_at_rest_with_events_unsent(self) -> None:
        self.broker.stop(signal.SIGTERM)
        self.wait_for_an_event()
        self.agent.stop(signal.SIGKILL)
        self.harm_a_stored_file()
        self.broker.start()
        self.agent.start()

    def file_damaged_while_running_with_events_unsent(self) -> None:
        self.broker.stop(signal.SIGTERM)
        self.wait_for_an_event()
        self.agent.process.send_signal(signal.SIGSTOP)
        self.harm_a_stored_file()
        self.agent.process.send_signal(signal.SIGCONT)
        self.wait_for_an_event()
        self.broker.start()

    def disk_refuses_for_a_while(self) -> None:
        unlimited = resource.RLIM_INFINITY
        resource.prlimit(self.agent.process.pid, resource.RLIMIT_FSIZE, (0, unlimited))
        wait_for(self._cannot_write, "the disk to refuse")
        resource.prlimit(self.agent.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_for(lambda: not self._cannot_write(), "the disk to be written again")

    def model_damaged_at_start(self) -> None:
        self.agent.stop(signal.SIGKILL)
        self.random.choice(HARMS)(self.folder / "own-model/model.onnx", self.random)
        self.agent.start()
        self.wait_for_an_event()
        shutil.copytree(self.folder / "model", self.folder / "own-model", dirs_exist_ok=True)

    def clock_a_day_ahead(self) -> None:
        (ahead := self.folder / "clock/ahead").touch()
        self.wait_for_an_event()
        ahead.unlink()

    def sensor_floods(self) -> None:
        with flood(self.broker, "in/gateway"):
            self.pause(2.0)

    def gateway_batches_swaps_and_repeats(self) -> None:
        now_s = time.time()
        for second in self.random.choices(range(4), k=6):
            block = {"samples": hum(1, seed=second).tolist(), "time": now_s + second}
            self.broker.publish("in/gateway", block)

    def bad_file_in_a_folder(self) -> None:
        (self.folder / "inbox/latest.wav").write_bytes(self.random.randbytes(1000))

    def _cannot_write(self) -> bool:
        return any("state.db cannot be written" in problem for problem in self.client.status().problems)


FAULTS = [
    Rig.agent_killed,
    Rig.agent_killed_and_broker_down_at_its_start,
    Rig.broker_restarted,
    Rig.broker_frozen,
    Rig.agent_killed_while_broker_frozen,
    Rig.file_damaged_at_rest_with_events_unsent,
    Rig.file_damaged_while_running_with_events_unsent,
    Rig.disk_refuses_for_a_while,
    Rig.model_damaged_at_start,
    Rig.clock_a_day_ahead,
    Rig.sensor_floods,
    Rig.gateway_batches_swaps_and_repeats,
    Rig.bad_file_in_a_folder,
]


def _machines(folder: Path) -> dict[str, dict]:
    cycle = write_wav(folder / "cycle.wav", np.concatenate([hum(40, loudness=3), hum(320, seed=1)]))
    shared = learn_hum(folder / "model")
    models = shared, shared, shutil.copytree(shared, folder / "own-model")
    (folder / "inbox").mkdir()
    return {
        name: {
            "source": {"kind": "files", "path": cycle, "speed": 360 + 89 * n, "loop": True},
            "model": model,
        }
        for n, (name, model) in enumerate(zip(MACHINES, models, strict=True))
    } | {
        "gateway": {"source": {"kind": "mqtt", "topic": "in/gateway"}, "rate": RATE_HZ},
        "logger": {"source": {"kind": "folder", "path": "inbox"}},
    }


def survive(folder: Path, faults: int, seed: int) -> dict[str, int]:
    """Every kind of fault comes once in each round, in a seeded order and at seeded moments."""
    (folder / "clock").mkdir()
    (folder / "clock/sitecustomize.py").write_text(SETTABLE_CLOCK)
    with Broker(folder, settings=PERSISTENT) as broker:
        settings = {"broker": broker, "mqtt": {"keepalive_s": KEEPALIVE_S}}
        witness = broker.subscribe("stethos/test/+/event", session="witness")
        config = write_config(folder, _machines(folder), **settings)
        with RunningAgent(config, environment={"PYTHONPATH": str(folder / "clock")}) as agent:
            rig = Rig(folder, broker, agent, seed)
            rounds = (rig.random.sample(FAULTS, len(FAULTS)) for _ in itertools.count())
            for fault in itertools.islice(itertools.chain.from_iterable(rounds), faults):
                rig.wait_for_an_event()
                rig.pause()
                fault(rig)

            (folder / "empty").mkdir()
            idle = {name: {"source": {"kind": "folder", "path": "empty"}} for name in MACHINES}
            write_config(folder, idle, **settings)
            agent.process.send_signal(signal.SIGHUP)
            wait_for(
                lambda: (status := rig.client.status()).machines == len(idle) and not status.events_waiting
            )
            time.sleep(1)
            broker.publish("stethos/test/end/event", {"id": "end"})
            witness.wait_for("stethos/test/end/event")
            states = broker.subscribe("stethos/test/+/alarm/fault")
            stale = sum(
                states.wait_for(f"stethos/test/{name}/alarm/fault").json["phase"]
                != rig.client.machine(name).alarms[0].phase
                for name in MACHINES
            )
            reported_lost = rig.client.status().events_lost
    delivered = [message.json for message in witness.messages if message.json["id"] != "end"]
    counts = _tally(agent.log, delivered, reported_lost)
    return {"Faults": faults, **counts, "Retained states that are out of date": stale}


def _tally(log: str, delivered: list[dict], reported_lost: int) -> dict[str, int]:
    logged = LOGGED_EVENT.findall(log)
    first = {event["id"]: event for event in delivered}
    places = {event_id: place for place, (_, event_id) in enumerate(logged)}
    lost = len(places.keys() - first.keys())
    overtaken = 0
    for machine in {machine for machine, _ in logged}:
        order = [
            places[each] for each, event in first.items() if event["machine"] == machine and each in places
        ]
        overtaken += sum(a > b for a, b in itertools.pairwise(order))
    moves: dict[tuple[str, str], list[str]] = {}
    for event_id, event in first.items():
        moves.setdefault((event["episode"], event["state"]), []).append(event_id)
    repeated = [(state, ids) for (_, state), ids in moves.items() if ids[1:] and state != "escalated"]
    # Damage can take an episode's end and leave its start. It then opens again, which is the safe side.
    reopened = sum(
        state == "cleared" and "state.db was" in log.partition(ids[0])[2].partition(ids[-1])[0]
        for state, ids in repeated
    )
    return {
        "Events": len(places.keys() | first.keys()),
        "Events delivered again": len(delivered) - len(first),
        "Events lost": lost,
        "Events that the agent reported as lost": reported_lost,
        "Events lost unreported": max(lost - reported_lost, 0),
        "First deliveries out of order": overtaken,
        "Episodes that damage opened again": reopened,
        "Other episodes raised or cleared twice": len(repeated) - reopened,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = survive(Path(folder), options.faults, options.seed)
    print("| Measure | Count |\n|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count:,} |")


if __name__ == "__main__":
    main()
