"""Seeded faults of the agent and the broker, while simulated machines raise and clear alarms.

python -m benchmarks.faults [--faults 200] [--seed 0]
"""

import argparse
import itertools
import random
import signal
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import msgspec
import numpy as np

from tests.support.agent import RunningAgent, hum, learn_hum, write_config, write_wav
from tests.support.broker import Broker, wait_for

MACHINES = ("pump", "fan", "gearbox")
KEEPALIVE_S = 1
# The subscriber is the witness, so the broker must keep for it whatever it has acknowledged.
PERSISTENT = ["persistence true", "max_queued_messages 0"]


class Rig:
    def __init__(self, folder: Path, broker: Broker, agent: RunningAgent, seed: int) -> None:
        self.folder, self.broker, self.agent = folder, broker, agent
        self.random = random.Random(seed)
        self.stored: dict[int, dict] = {}

    def pause(self, most_s: float = 0.6) -> None:
        time.sleep(self.random.uniform(0, most_s))

    def read(self, query: str) -> list:
        with closing(sqlite3.connect(self.folder / "state/state.db", timeout=30)) as database:
            return database.execute(query).fetchall()

    def note_stored(self) -> int:
        """The journal is pruned as it grows, so it is read often."""
        rows = self.read(f"SELECT place, event FROM journal WHERE place > {len(self.stored)}")
        self.stored |= {place: msgspec.json.decode(event) for place, event in rows}
        assert max(self.stored, default=0) == len(self.stored), "the benchmark missed part of the journal"
        return len(self.stored)

    def wait_for_an_event(self) -> None:
        before = self.note_stored()
        wait_for(lambda: self.note_stored() > before, "the agent to store another event")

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


FAULTS = [
    Rig.agent_killed,
    Rig.agent_killed_and_broker_down_at_its_start,
    Rig.broker_restarted,
    Rig.broker_frozen,
    Rig.agent_killed_while_broker_frozen,
]


def survive(folder: Path, faults: int, seed: int) -> dict[str, int]:
    """Every kind of fault comes once in each round of five, in a seeded order and at seeded moments."""
    cycle = write_wav(folder / "cycle.wav", np.concatenate([hum(40, loudness=3), hum(110, seed=1)]))
    model = learn_hum(folder / "model")
    playing = {
        name: {
            "source": {"kind": "files", "path": cycle, "speed": 150 + 37 * n, "loop": True},
            "model": model,
        }
        for n, name in enumerate(MACHINES)
    }
    with Broker(folder, settings=PERSISTENT) as broker:
        settings = {"broker": broker, "mqtt": {"keepalive_s": KEEPALIVE_S}}
        witness = broker.subscribe("stethos/test/+/event", session="witness")
        with RunningAgent(write_config(folder, playing, **settings)) as agent:
            rig = Rig(folder, broker, agent, seed)
            rounds = (rig.random.sample(FAULTS, len(FAULTS)) for _ in itertools.count())
            for fault in itertools.islice(itertools.chain.from_iterable(rounds), faults):
                rig.wait_for_an_event()
                rig.pause()
                fault(rig)

            idle = {name: {"source": {"kind": "folder", "path": "empty"}} for name in MACHINES}
            (folder / "empty").mkdir()
            write_config(folder, idle, **settings)
            agent.process.send_signal(signal.SIGHUP)
            agent.wait_for_log("was reloaded")
            wait_for(
                lambda: rig.note_stored() and not rig.read("SELECT 1 FROM outbox"), "the outbox to empty"
            )
            rig.note_stored()
            broker.publish("stethos/test/end/event", {"id": "end"})
            witness.wait_for("stethos/test/end/event")
            states = broker.subscribe("stethos/test/+/alarm/fault")
            retained = [states.wait_for(f"stethos/test/{name}/alarm/fault").json for name in MACHINES]
    delivered = [message.json for message in witness.messages if message.json["id"] != "end"]
    return {"Faults": faults} | _tally(list(rig.stored.values()), delivered, retained)


def _tally(stored: list[dict], delivered: list[dict], retained: list[dict]) -> dict[str, int]:
    first = {event["id"]: event for event in delivered}
    stored_ids = {event["id"] for event in stored}
    tally = Counter({"Events stored": len(stored), "Events delivered again": len(delivered) - len(first)})
    tally["Stored events lost"] = len(stored_ids - first.keys())
    tally["Events delivered but never stored"] = len(first.keys() - stored_ids)
    for machine, state in zip(MACHINES, retained, strict=True):
        own = [event for event in stored if event["machine"] == machine]
        arrived = [event["id"] for event in first.values() if event["machine"] == machine]
        places = {event["id"]: place for place, event in enumerate(own)}
        order = [places[each] for each in arrived if each in places]
        states = [event["state"] for event in own if event["alarm"] == "fault"]
        tally["First deliveries out of order"] += sum(a > b for a, b in itertools.pairwise(order))
        tally["Alarms raised or cleared twice running"] += sum(a == b for a, b in itertools.pairwise(states))
        tally["Retained states that are out of date"] += state["state"] != states[-1]
    return dict(tally)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = survive(Path(folder), options.faults, options.seed)
    print("| Measure | Count |\n|---|---|")
    for name, count in counts.items():
        print(f"| {name} | {count:,} |")


if __name__ == "__main__":
    main()
