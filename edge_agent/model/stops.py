"""Tells a machine at rest from a running one, even when no stop was in the learning data."""

import numpy as np

from edge_agent.dsp.frontend import FrontEnd, SignalFrontEnd
from edge_agent.signal import Floats

# Faults can make a machine a few dB quieter. None leaves it a tenth of its power.
STOP_DROP_DB = 10.0
# Two learned speeds can differ by as much, so a learned stop must also lack tones, or lie far deeper.
DEEP_STOP_DROP_DB = 20.0
FEATURELESS_SPREAD_DB = 3.0


def levels_db(front_end: SignalFrontEnd, features: Floats) -> Floats:
    """The overall level of each channel, of shape (windows, channels)."""
    powers = np.exp(_steady(front_end, features) * np.float32(np.log(10) / 10))
    levels: Floats = 10 * np.log10(np.add.reduce(powers, axis=2))
    return levels


def running_levels_db(front_end: FrontEnd, running_modes: list[Floats]) -> list[float]:
    """Per channel, the least level at which the machine was seen to run. Tables have no level."""
    if not isinstance(front_end, SignalFrontEnd):
        return []
    quietest = np.min(
        [np.quantile(levels_db(front_end, mode), 0.05, axis=0) for mode in running_modes], axis=0
    )
    return [float(level) for level in quietest]


def is_quiet(levels: list[float], running: list[float], drop_db: float = STOP_DROP_DB) -> bool:
    """Most channels must fall: one alone may be a cut cable, and one may barely feel the machine."""
    return 2 * sum(level < usual - drop_db for level, usual in zip(levels, running, strict=True)) > len(
        levels
    )


def find_stopped_modes(front_end: FrontEnd, modes: list[Floats]) -> list[bool]:
    """Which modes of the healthy data, given from the quietest, are the machine at rest."""
    if isinstance(front_end, SignalFrontEnd):
        for count in range(1, len(modes)):
            running = running_levels_db(front_end, modes[count:])
            if all(_is_rest(front_end, mode, running) for mode in modes[:count]):
                return [index < count for index in range(len(modes))]
    return [False] * len(modes)


def _is_rest(front_end: SignalFrontEnd, mode: Floats, running: list[float]) -> bool:
    centre = mode.mean(axis=0, keepdims=True)
    edges_hz = front_end.band_edges_hz("steady")
    density_db = _steady(front_end, centre) - 10 * np.log10(edges_hz[2:] - edges_hz[:-2])
    featureless = density_db.std(axis=2).max() < FEATURELESS_SPREAD_DB
    drop_db = STOP_DROP_DB if featureless else DEEP_STOP_DROP_DB
    return is_quiet(levels_db(front_end, centre)[0].tolist(), running, drop_db)


def _steady(front_end: SignalFrontEnd, features: Floats) -> Floats:
    return features.reshape(len(features), len(front_end.channels), -1)[:, :, : front_end.steady.bands]
