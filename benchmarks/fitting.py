"""CPU time to make a model of the valve, beside fitting the DCASE autoencoder. Everything has one thread.

python -m benchmarks.fitting

Ours are whole commands, with start-up, reading, selection and report. The peer's is its training loop alone.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
import torch

from benchmarks import protocols
from benchmarks.alarms import stethos
from benchmarks.peers.autoencoder import Autoencoder, vectors

RUNS = 3


def command_s(*arguments) -> float:
    """The median of a few runs."""
    spent_s = []
    for _ in range(RUNS):
        before = os.times()
        stethos(*arguments)
        after = os.times()
        spent_s.append(
            after.children_user + after.children_system - before.children_user - before.children_system
        )
    return float(np.median(spent_s))


def autoencoder_s(paths: list[str]) -> float:
    healthy = np.concatenate([vectors(*soundfile.read(path, dtype="float32")) for path in paths])
    Autoencoder().fit(healthy, epochs=1)  # the optimiser's first use imports much of torch
    started_s = time.process_time()
    Autoencoder().fit(healthy)
    return time.process_time() - started_s


def main() -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)
    healthy, faulty = protocols.valve().fit, protocols.valve_clips("anomaly", range(5))
    peer_s = autoencoder_s(healthy)
    print(
        "| Work | CPU, s | Times quicker |\n|---|---|---|\n"
        f"| Fitting the DCASE autoencoder | {peer_s:.1f} | |"
    )
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Path(scratch, "valve")
        dataset.mkdir()
        for command, added, title in (
            ("learn", healthy, "`learn`, 50 healthy clips"),
            ("train", [], "`train`, the same"),
            ("train", faulty, "`train`, with 10 faulty clips too"),
        ):
            for path in added:
                (dataset / Path(path).name).symlink_to(path)
            own_s = command_s(command, dataset, "--out", Path(scratch, "model"))
            print(f"| {title} | {own_s:.1f} | {peer_s / own_s:.1f} |", flush=True)


if __name__ == "__main__":
    main()
