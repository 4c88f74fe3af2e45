"""`python -m edge_agent.demo.dataset DIR` writes the simulated recordings that train the demo's model."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from edge_agent.demo.simulation import RATE_HZ, SimulatedPump
from edge_agent.dsp.bearing import Defect

HEALTHY_RECORDINGS = 20
IMPACTS_G = (0.08, 0.15, 0.3, 0.5, 0.8)


def write_dataset(folder: Path) -> None:
    rng = np.random.default_rng(0)
    recordings = {"normal": [SimulatedPump(rng).run(30) for _ in range(HEALTHY_RECORDINGS)]}
    for defect in (Defect.OUTER_RACE, Defect.INNER_RACE):
        recordings[defect] = [SimulatedPump(rng, defect).run(8, impact_g=size_g) for size_g in IMPACTS_G]
    for label, signals in recordings.items():
        (folder / label).mkdir(parents=True)
        for number, samples in enumerate(signals):
            soundfile.write(folder / label / f"simulated-{number}.wav", samples, RATE_HZ, "FLOAT")


if __name__ == "__main__":
    write_dataset(Path(sys.argv[1]))
