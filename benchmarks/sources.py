"""What live sources cost, apart from scoring, on simulated signals: `python -m benchmarks.sources`."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile

from edge_agent.signal import Block
from edge_agent.sources.items import FileRead
from edge_agent.sources.streams import capture
from tests.support.broker import free_port, wait_for
from tests.support.pulse import SoundServer
from tests.support.sources import Bench

NOISE = np.random.default_rng(0).normal(0, 0.1, 16_000)
FILES = 10_000
TEXT_SENSOR = """
import itertools, time
start = time.monotonic()
for n in itertools.count():
    time.sleep(max(0, start + n / 1000 - time.monotonic()))
    print("0.012,-0.034,0.998")
"""


def core_share(seconds, process=None):
    process = process or psutil.Process()
    before = sum(process.cpu_times()[:2])
    time.sleep(seconds)
    return f"{(sum(process.cpu_times()[:2]) - before) / seconds:.1%} of a core"


def mqtt(bench):
    encoders = {
        "int16": lambda noise: (noise * 32768).astype("<i2").tobytes(),
        "json": lambda noise: json.dumps({"samples": noise.round(5).tolist()}).encode(),
    }
    for name, encode in encoders.items():
        for number in range(500):
            source = {"kind": "mqtt", "topic": f"{name}/{number}", "format": name}
            bench.attach(source, machine=str(number), rate=16_000)
        # The first message also sets its stream up, and a copy of it would be dropped.
        for payload in map(encode, (NOISE, -NOISE)):
            copies = [bytes(bytearray(payload)) for _ in bench.topics]  # bytes remember their hash
            started_s = time.process_time()
            for receive, copy in zip(bench.topics.values(), copies, strict=True):
                receive(copy, False)
        yield f"mqtt, 500 machines at 16 kHz, {name}: {time.process_time() - started_s:.1%} of a core"


def text(bench):
    bench.attach({"kind": "command", "command": [sys.executable, "-c", TEXT_SENSOR]}, rate=1000)
    yield f"three axes as text at 1 kHz: {core_share(20)}"


def idle(bench):
    bench.attach({"kind": "udp", "port": free_port()}, rate=1000, every=600)
    yield f"a silent port: {core_share(20)}"


def microphone(bench):
    with SoundServer(vmic=1) as server:
        os.environ.update(server.environment)
        bench.attach({"kind": "microphone", "device": "vmic"}).wait_for_samples(1)
        (child,) = [each for each in psutil.Process().children() if capture.__file__ in each.cmdline()]
        megabytes = sum(each.memory_info().rss for each in [child, *child.children()]) / 1e6
        yield f"a capture process at 48 kHz: {core_share(20, child)}, {megabytes:.0f} MB"


def folder(bench):
    with tempfile.TemporaryDirectory() as inbox:
        for number in range(FILES):
            soundfile.write(Path(inbox, f"{number}.wav"), NOISE[:1600], 16_000)
        started_s = time.process_time()
        received = bench.attach({"kind": "folder", "path": inbox})
        wait_for(lambda: len(bench.keys) == FILES, timeout_s=600)
        yield f"a folder, reading {len(received.of(Block)):,} files: {time.process_time() - started_s:.1f} s"
        yield f"a folder, watching them: {core_share(65)}"
        received.clear()
        saved_s = time.monotonic()
        soundfile.write(Path(inbox, "new.wav"), NOISE, 16_000)
        wait_for(lambda: received.of(FileRead))
        yield f"a folder, one more file: read after {time.monotonic() - saved_s:.1f} s"


if __name__ == "__main__":
    for case in (mqtt, text, idle, folder, microphone):
        bench = Bench()
        for line in case(bench):
            print(line, flush=True)
        bench.hub.close()
