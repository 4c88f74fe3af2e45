"""The usual way to do this job: librosa features and the DCASE autoencoder, from samples to a score.

python -m benchmarks.peers.scoring onnx|torch MODEL.onnx RECORDING
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.peers.autoencoder import Autoencoder, vectors

BATCH_S = 10


def scorer(runtime: str, graph: bytes) -> Callable[[np.ndarray, float], float]:
    """The weights are untrained, which costs the same."""
    if runtime == "torch":
        import torch

        torch.set_num_threads(1)
        network = Autoencoder()
        return lambda samples, rate_hz: network.score(vectors(samples, rate_hz))
    import edge_agent  # noqa: F401, I001 - switches telemetry off
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
    return lambda samples, rate_hz: session.run(None, {"features": vectors(samples, rate_hz)})[0]


if __name__ == "__main__":
    runtime, model, path = sys.argv[1:]
    score = scorer(runtime, Path(model).read_bytes())
    with soundfile.SoundFile(path) as sound:
        blocks = sound.blocks(BATCH_S * sound.samplerate, dtype="float32")
        print(np.mean([score(block, sound.samplerate) for block in blocks]))
