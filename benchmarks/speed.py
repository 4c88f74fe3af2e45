"""CPU, memory and start-up of scoring, beside librosa pipelines in the same run, each on one thread.

python -m benchmarks.speed [live] [replay] [inputs]
"""

import os

from edge_agent.model.bundle import asset_for

os.environ |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}

import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
import soxr

from benchmarks import protocols
from benchmarks.alarms import options, stethos
from benchmarks.peers.autoencoder import Autoencoder
from benchmarks.peers.scoring import scorer
from edge_agent.asset import NOT_TOLD
from edge_agent.model.bundle import Model
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.pipeline import Pipeline
from edge_agent.signal import Block, Channel, Stream

RATE_HZ = 16_000
ROUNDS = 15
PEERS = {"onnx": "librosa + ONNX Runtime", "torch": "librosa + torch"}
STETHOS = [sys.executable, "-m", "edge_agent"]
# A child inherits its parent's peak memory, so a small parent has to start it.
LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(json.dumps([time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024]))
sys.exit(bool(status))
"""


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_mb: float


def cost(*command, runs: int = 3) -> Cost:
    """The best of a few runs."""
    launch = [sys.executable, "-S", "-c", LAUNCHER, *map(str, command)]
    return Cost(*np.min([json.loads(subprocess.check_output(launch)) for _ in range(runs)], axis=0))


def sound(paths: list[str], rate_hz: int = RATE_HZ) -> np.ndarray:
    parts = [soxr.resample(*soundfile.read(path, dtype="float32"), rate_hz) for path in paths]
    return np.concatenate([part[: len(part) // rate_hz * rate_hz] for part in parts])


def write_repeated(path: Path, samples: np.ndarray, seconds: int, rate_hz: int = RATE_HZ) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    channels = samples.shape[1] if samples.ndim > 1 else 1
    with soundfile.SoundFile(path, "w", rate_hz, channels, "PCM_16") as file:
        while file.frames < seconds * rate_hz:
            file.write(samples[: seconds * rate_hz - file.frames])
    return path


def make_models(folder: Path) -> dict[str, Path]:
    """Of the gear's sound at 16 kHz. Its windows last one second, which is the costliest case."""
    split = protocols.gear()
    faults = split.judge["fault"][:5]
    for label, paths in (("normal", split.fit), ("fault", faults)):
        for path in paths:
            write_repeated(folder / "dataset" / label / f"{Path(path).stem}.wav", sound([path]), 6)
    stethos("learn", folder / "dataset" / "normal", "--out", folder / "learn")
    stethos("train", folder / "dataset", "--out", folder / "train")
    (folder / "peer.onnx").write_bytes(Autoencoder().to_onnx())
    return {name: folder / name for name in ("learn", "train")}


def live(folder: Path, models: dict[str, Path]) -> None:
    judge = protocols.gear().judge
    healthy, faulty = (sound(paths).reshape(-1, RATE_HZ) for paths in (judge["normal"], judge["fault"][5:]))
    jobs = {}
    for runtime, name in PEERS.items():
        score = scorer(runtime, (folder / "peer.onnx").read_bytes())
        jobs[name] = (lambda second, score=score: score(second, RATE_HZ), healthy)
    for name, path in models.items():
        jobs[f"Stethos, `{name}` model"] = (_feeder(path), healthy)
        jobs[f"Stethos, `{name}` model, during a fault"] = (_feeder(path), faulty)
    costs_us = {name: [] for name in jobs}
    for round_ in range(ROUNDS):
        for name, (job, recorded) in jobs.items():
            # The same samples again would be a stuck sensor.
            seconds = recorded * np.float32(1 + round_ / 1000)
            start = time.process_time()
            for second in seconds:
                job(second)
            costs_us[name].append(1e6 * (time.process_time() - start) / len(seconds))
    print(
        "| One-second blocks of 16 kHz sound | CPU µs per second | Times less than the first |\n|---|---|---|"
    )
    for name, each in costs_us.items():
        print(
            f"| {name} | {np.median(each):.0f} | {np.median(costs_us[PEERS['onnx']]) / np.median(each):.1f} |"
        )


def _feeder(path: Path):
    pipeline = Pipeline("rig", Model.load(path), asset_for(NOT_TOLD, Model.load(path)), AlarmSettings())
    stream, clock = Stream(RATE_HZ, (Channel(1),), 1.0), iter(range(10**9))
    return lambda second: pipeline.feed(Block(stream, second[:, None], next(clock)))


def replay(folder: Path, models: dict[str, Path]) -> None:
    healthy = sound(protocols.gear().judge["normal"])
    second, hour = (write_repeated(folder / f"{seconds}.wav", healthy, seconds) for seconds in (1, 3600))
    peer = [sys.executable, "-m", "benchmarks.peers.scoring"]
    commands = {name: [*peer, runtime, folder / "peer.onnx"] for runtime, name in PEERS.items()}
    commands |= {
        f"`replay`, `{name}` model": [*STETHOS, "replay", "--model", path] for name, path in models.items()
    }
    print(
        "| An hour of sound | Start to first score, s | CPU s, start-up aside | Peak MB |\n|---|---|---|---|"
    )
    for name, command in commands.items():
        start, whole = cost(*command, second), cost(*command, hour)
        print(f"| {name} | {start.wall_s:.2f} | {whole.cpu_s - start.cpu_s:.2f} | {whole.peak_mb:.0f} |")


def inputs(folder: Path, models: dict[str, Path]) -> None:
    gear = protocols.gear().judge["normal"]
    axes = np.concatenate([soundfile.read(path)[0] for path in protocols.files("ims/*")[:90]])
    axes = soxr.resample(np.c_[axes, axes[::-1, 0]], 20_480, 25_600)
    axes_facts = options(protocols.IMS_FACTS)
    stethos(
        "learn", write_repeated(folder / "axes.wav", axes, 60, 25_600), "--out", folder / "axes", *axes_facts
    )

    def waveform(samples, rate_hz):
        return lambda seconds: write_repeated(folder / "input" / "long.wav", samples, seconds, rate_hz)

    def table(seconds):
        np.savetxt(folder / "input" / "long.csv", np.resize(sound(gear), seconds * RATE_HZ), "%.5f")

    def small_files(count):
        for number, second in zip(range(count), itertools.cycle(sound(gear).reshape(-1, RATE_HZ))):
            write_repeated(folder / "input" / f"{number}.wav", second, 1)

    model = ["--model", models["learn"]]
    cases = {
        "16 kHz sound": (waveform(sound(gear), RATE_HZ), 3600, model),
        "48 kHz sound, resampled to 16 kHz": (waveform(sound(gear, 48_000), 48_000), 600, model),
        "Three axes at 25.6 kHz, velocity and envelope on": (
            waveform(axes, 25_600),
            300,
            ["--model", folder / "axes"],
        ),
        "CSV at 16 kHz": (table, 100, [*model, "--rate", RATE_HZ]),
        "Files of one second each": (small_files, 1000, model),
    }
    print("| `replay` of | Seconds of signal | CPU s | Peak MB |\n|---|---|---|---|")
    for name, (write, size, arguments) in cases.items():
        costs = []
        for seconds in (size, 10 * size):
            (folder / "input").mkdir()
            write(seconds)
            costs.append(cost(*STETHOS, "replay", folder / "input", *arguments, runs=1))
            shutil.rmtree(folder / "input")
        small, large = costs
        cpu, memory = f"{small.cpu_s:.1f} / {large.cpu_s:.1f}", f"{small.peak_mb:.0f} / {large.peak_mb:.0f}"
        print(f"| {name} | {size:,} / {10 * size:,} | {cpu} | {memory} |", flush=True)


def main(chosen: list[str]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        models = make_models(Path(scratch))
        for part in (live, replay, inputs):
            if part.__name__ in chosen or not chosen:
                part(Path(scratch), models)
                print()


if __name__ == "__main__":
    main(sys.argv[1:])
