"""Reading speed beside numpy.loadtxt, and the memory of a replay of very long files.

    python -m benchmarks.reading [--long]

All files are simulated. `--long` writes a 2 GB WAV and a CSV of 20 million rows to the temporary folder.
"""

import argparse
import functools
import io
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from edge_agent.asset import Asset, Facts
from edge_agent.recordings import Timeline, find_recordings

RATE_HZ = 16_000
REPEATS = 7
STETHOS = [sys.executable, "-m", "edge_agent"]
# A child's peak memory starts from its parent's, so the replay is started by a small process.
MEASURED = (
    "import os, subprocess, sys; child = subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL); "
    "_, status, usage = os.wait4(child.pid, 0); print(usage.ru_maxrss, usage.ru_utime + usage.ru_stime); "
    "sys.exit(status != 0)"
)


def noise(samples: int, channels: int) -> np.ndarray:
    return np.random.default_rng(0).normal(0, 0.1, (samples, channels))


def write_csv(path: Path, rows: int, channels: int, *, timed: bool) -> None:
    text = io.StringIO()
    np.savetxt(text, noise(min(rows, 100_000), channels), "%.6f", ",")
    lines = text.getvalue().splitlines(keepends=True)
    with path.open("w") as file:
        file.write("time," * timed + ",".join("xyz"[:channels]) + "\n")
        for row in range(rows):
            file.write(f"{row / RATE_HZ:.7f}," * timed + lines[row % len(lines)])


def write_wav(path: Path, minutes: int) -> None:
    minute = noise(60 * RATE_HZ, 3)
    with soundfile.SoundFile(path, "w", RATE_HZ, 3, "FLOAT") as file:
        for _ in range(minutes):
            file.write(minute)


def read(path: Path) -> None:
    for _, items in map(Timeline(Asset.of(Facts(rate=RATE_HZ))).add, find_recordings([str(path)])):
        for _ in items:
            pass


def read_each(path: Path, peer: Callable[[Path], object]) -> None:
    for file in sorted(path.iterdir()) if path.is_dir() else [path]:
        peer(file)


def compare(name: str, path: Path, peer: Callable[[Path], object]) -> None:
    """The two take turns, and each keeps its best CPU time."""
    times_s = np.zeros((REPEATS, 2))
    for repeat, side in np.ndindex(times_s.shape):
        started_s = time.process_time()
        read_each(path, peer) if side else read(path)
        times_s[repeat, side] = time.process_time() - started_s
    ours_s, peer_s = times_s.min(axis=0)
    print(f"{name:<46} {ours_s:7.3f} s   peer {peer_s:7.3f} s   {peer_s / ours_s:4.0%} of its speed")


def speeds(folder: Path) -> None:
    loadtxt = functools.partial(np.loadtxt, delimiter=",", skiprows=1)
    for channels, timed in ((3, True), (3, False), (1, True), (1, False)):
        write_csv(folder / "clean.csv", 1_000_000, channels, timed=timed)
        compare(
            f"CSV, 1,000,000 rows, {channels} channel(s){', time' * timed}", folder / "clean.csv", loadtxt
        )
    for kind in ("csv", "flac"):
        (folder / kind).mkdir()
    for number in range(1000):
        write_csv(folder / "csv" / f"{number}.csv", 200, 3, timed=False)
        soundfile.write(folder / "flac" / f"{number}.flac", noise(2560, 1), RATE_HZ)
    compare("1,000 CSV files of 200 rows", folder / "csv", loadtxt)
    compare("1,000 FLAC files of 2,560 samples", folder / "flac", soundfile.read)


def memory(folder: Path, *, long: bool) -> None:
    write_wav(folder / "healthy.wav", 1)
    model = folder / "model"
    subprocess.run(
        [*STETHOS, "learn", folder / "healthy.wav", "--out", model], check=True, capture_output=True
    )
    for rows, minutes in [(200_000, 2), (20_000_000, 174) if long else (2_000_000, 20)]:
        write_csv(folder / "long.csv", rows, 3, timed=True)
        write_wav(folder / "long.wav", minutes)
        for path in (folder / "long.csv", folder / "long.wav"):
            command = [sys.executable, "-c", MEASURED, *STETHOS, "replay", path, "--model", model]
            peak_kb, cpu_s = map(float, subprocess.check_output(command).split())
            size = f"{path.suffix[1:].upper()} of {path.stat().st_size / 1e6:,.0f} MB"
            print(f"replay, {size:<38} {cpu_s:7.3f} s   peak memory {peak_kb / 1024:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--long", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        speeds(Path(scratch))
        memory(Path(scratch), long=arguments.long)
