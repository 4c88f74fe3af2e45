"""A simulated pump, as an accelerometer on its bearing housing would feel it.

Imbalance, misalignment and the impeller's vanes give steady tones, and the flow gives noise. Each time a
ball rolls over a pit in a race, the blow makes the housing ring. This is the usual model of a point
defect: a train of impacts, slightly irregular because the balls slip, through a damped resonance.
"""

import numpy as np

from edge_agent.asset import Bearing
from edge_agent.dsp.bearing import Defect, defect_frequencies_hz
from edge_agent.signal import Floats

RATE_HZ = 12_800
RPM = 1480
BEARING = Bearing(elements=9, element=7.94, pitch=39.04)  # a 6205

TONES_G = {1: 0.025, 2: 0.012, 6: 0.04}  # by shaft order
NOISE_G = 0.02
RESONANCE_HZ = 3100.0
DAMPING = 0.04
SLIP = 0.01
ROUGHNESS_G = 0.004

_RING_TIMES_S = np.arange(128) / RATE_HZ
_RING = np.exp(-DAMPING * 2 * np.pi * RESONANCE_HZ * _RING_TIMES_S) * np.sin(
    2 * np.pi * RESONANCE_HZ * _RING_TIMES_S
)


class SimulatedPump:
    def __init__(self, rng: np.random.Generator, defect: Defect = Defect.OUTER_RACE) -> None:
        self._rng = rng
        self._defect = defect
        self._period_s = 1 / defect_frequencies_hz(BEARING, RPM)[defect]
        self._phase = rng.uniform(0, 2 * np.pi)
        self._sample = 0
        self._next_impact_s = 0.0
        self._ringing = np.zeros(len(_RING) - 1)

    def run(self, seconds: float, *, impact_g: float = 0.0, imbalance: float = 1.0) -> Floats:
        """The next samples in g. `impact_g` is the size of the pit's blows; `imbalance` is 1 when new."""
        count = round(seconds * RATE_HZ)
        times_s = (self._sample + np.arange(count)) / RATE_HZ
        angles = 2 * np.pi * RPM / 60 * times_s + self._phase
        load = 1 + 0.08 * np.sin(2 * np.pi * times_s / 23 + self._phase)
        tones = sum(
            g * (imbalance if order == 1 else 1) * np.sin(order * angles) for order, g in TONES_G.items()
        )
        forces = self._rng.normal(0, ROUGHNESS_G, count) + impact_g * self._impacts(angles)
        ringing = np.convolve(forces, _RING)
        ringing[: len(self._ringing)] += self._ringing
        self._ringing = ringing[count:]
        self._sample += count
        samples: Floats = (load * (tones + ringing[:count] + self._rng.normal(0, NOISE_G, count))).astype(
            np.float32
        )
        return samples

    def _impacts(self, angles: np.ndarray) -> np.ndarray:
        impacts = np.zeros(len(angles))
        while (index := round(self._next_impact_s * RATE_HZ) - self._sample) < len(angles):
            # A pit on the inner race turns with the shaft, into the loaded side of the bearing and out again.
            loaded = 0.6 + 0.4 * np.cos(angles[index]) if self._defect is Defect.INNER_RACE else 1.0
            impacts[index] = loaded * self._rng.uniform(0.8, 1.2)
            self._next_impact_s += self._period_s * self._rng.normal(1, SLIP)
        return impacts
