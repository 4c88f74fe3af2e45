"""Days of simulated 16 kHz signal through the real agent, faster than real time.

The machine alarms each half hour.

python -m benchmarks.soak [--days 7]
"""

import argparse
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from edge_agent.web.client import Client
from tests.support.agent import RunningAgent, hum, learn_hum, write_config, write_wav
from tests.support.broker import Broker

RATE_HZ = 16_000
HOUR_S = 3600
# Small, so that both are reached early and then have to hold.
QUOTAS_MB = {"evidence_mb": 20, "history_mb": 1}


class Sample(NamedTuple):
    signal_s: float
    memory_mb: float
    evidence_mb: float
    history_mb: float
    state_mb: float


def megabytes(folder: Path, pattern: str) -> float:
    total = 0
    for path in folder.glob(pattern):
        with suppress(FileNotFoundError):
            total += path.stat().st_size
    return total / 1e6


def soak(folder: Path, days: float) -> tuple[list[Sample], int]:
    """What was measured as the signal went by, and how many alarms a subscriber received."""
    healthy = write_wav(folder / "healthy.wav", hum(290, rate_hz=RATE_HZ), RATE_HZ)
    faulty = write_wav(folder / "faulty.wav", hum(60, loudness=3, seed=1, rate_hz=RATE_HZ), RATE_HZ)
    source = {"kind": "files", "path": [healthy, faulty, *[healthy] * 5], "speed": "max", "loop": True}
    machine = {"source": source, "model": learn_hum(folder / "model", rate_hz=RATE_HZ), "unit": "g"}
    state, samples = folder / "state", []
    with Broker(folder) as broker:
        events = broker.subscribe("stethos/test/pump/event")
        with RunningAgent(write_config(folder, {"pump": machine}, broker=broker, storage=QUOTAS_MB)) as agent:
            process, client = psutil.Process(agent.process.pid), Client(state)
            while not samples or samples[-1].signal_s < days * 24 * HOUR_S:
                time.sleep(0.1)
                sizes = [megabytes(state, pattern) for pattern in ("evidence/*/*", "history.db", "state.db")]
                samples.append(Sample(client.overview()[0].signal_s, process.memory_info().rss / 1e6, *sizes))
            assert not (problems := client.status().problems), problems
    return samples, sum(message.json["state"] == "raised" for message in events.messages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=7)
    with tempfile.TemporaryDirectory() as folder:
        samples, alarms = soak(Path(folder), parser.parse_args().days)
    first, last = next(each for each in samples if each.signal_s >= HOUR_S), samples[-1]
    most = Sample(*map(max, zip(*samples, strict=True)))

    def memory(value_mb: float) -> str:
        return f"{value_mb:.1f} MB ({value_mb / first.memory_mb - 1:+.1%})"

    print("| Measure | Result | Limit |\n|---|---|---|")
    print(f"| Signal scored | {last.signal_s / 24 / HOUR_S:.1f} days, {alarms} alarms | |")
    print(f"| Memory after {first.signal_s / HOUR_S:.1f} h of signal | {first.memory_mb:.1f} MB | |")
    print(f"| Memory at the end | {memory(last.memory_mb)} | +5% |")
    print(f"| Memory at its highest | {memory(most.memory_mb)} | +5% |")
    print(f"| EvidenceStore at its largest | {most.evidence_mb:.1f} MB | {QUOTAS_MB['evidence_mb']} MB |")
    print(f"| History at its largest | {most.history_mb:.2f} MB | {QUOTAS_MB['history_mb']} MB |")
    print(f"| State at its largest | {most.state_mb:.2f} MB | |")


if __name__ == "__main__":
    main()
