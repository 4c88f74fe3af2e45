"""Overall levels, from features."""

import numpy as np

from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.signal import Floats

# Faults can make a machine a few dB quieter. None leaves it a tenth of its power.
QUIET_DROP_DB = 10.0
# Half the speed takes off about 9 dB. This far down, what is left is more likely the neighbours than a shaft.
SILENT_DROP_DB = 25.0


def steady_levels_db(front_end: SignalFrontEnd, features: Floats) -> Floats:
    """(windows, features) to (windows, channels, bands)."""
    return features.reshape(len(features), len(front_end.channels), -1)[:, :, : front_end.steady.bands]


def levels_db(front_end: FrontEnd, features: Floats) -> Floats:
    """Of shape (windows, channels). A table's column is taken for a power, so that 10 dB down is a tenth."""
    if isinstance(front_end, SignalFrontEnd):
        powers = np.exp(steady_levels_db(front_end, features) * np.float32(np.log(10) / 10)).sum(axis=2)
    else:
        powers = np.abs(features) + np.float32(1e-20)
    levels: Floats = 10 * np.log10(powers)
    return levels


def fall_db(levels: list[float], usual: list[float]) -> float:
    """How far most channels have fallen. One may be a cut cable, and one may barely feel the machine."""
    falls = sorted(before - now for now, before in zip(levels, usual, strict=True))
    return falls[(len(falls) - 1) // 2] if falls else 0.0
