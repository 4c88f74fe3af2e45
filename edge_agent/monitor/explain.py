"""Puts a change from the baseline into evidence and a sentence."""

from typing import Any

import numpy as np

from edge_agent.dsp.frontend import SignalFrontEnd, TableFrontEnd
from edge_agent.monitor.consensus import Cause, Change, Consensus
from edge_agent.monitor.detector import Finding
from edge_agent.signal import Channel

MAX_LISTED = 4


def channel_title(channel: Channel) -> str:
    return f"Channel {channel.number}" + (f" ({channel.name})" if channel.name else "")


def explain_change(
    change: Change,
    cause: Cause | None,
    consensus: Consensus,
    channels: tuple[Channel, ...],
    about: str | None = None,
) -> Finding:
    """`channels` are the sensor's own, in the model's order, so that their numbers are the user's.

    News `about` one sign tells of that alone, however much larger the earlier change is.
    """
    front_end = consensus.front_end
    weights = change.excess if change.excess.any() else np.abs(change.residual)
    if cause in (Cause.GROWTH, Cause.INTERMITTENT) and change.growth > 0:
        weights = np.where(front_end.as_rises(change.residual) > 0, weights, 0)
    if (region := consensus.regions.get(about or "")) and weights[region].any():
        weights, whole = np.zeros_like(weights), weights
        weights[region] = whole[region]
    evidence: dict[str, Any] = {"cause": cause} if cause else {}
    evidence |= {"score": round(change.score, 2), "mode": change.mode}
    if isinstance(front_end, TableFrontEnd):
        channel, evidence["columns"], sentence = _columns(change, weights, channels)
    else:
        channel, evidence["bands"], sentence = _bands(change, weights, front_end, channels)
    if change.fault:
        evidence["fault"] = change.fault
        sentence += f", which matches the known fault {change.fault}"
    return Finding(channel.number, change.fault, sentence, evidence, consensus.signs(change))


def _columns(
    change: Change, weights: np.ndarray, channels: tuple[Channel, ...]
) -> tuple[Channel, list[dict[str, Any]], str]:
    order = [int(column) for column in np.argsort(-weights)[:MAX_LISTED] if weights[column] > 0]
    columns = [
        {
            "channel": channels[column].number,
            "name": channels[column].name,
            "change_sigma": round(float(change.residual[column]), 1),
        }
        for column in order
    ]
    worst = float(change.residual[order[0]])
    sentence = f"{channel_title(channels[order[0]])} is {abs(worst):.1f} standard deviations {_side(worst)}"
    return channels[order[0]], columns, sentence


def _bands(
    change: Change, weights: np.ndarray, front_end: SignalFrontEnd, channels: tuple[Channel, ...]
) -> tuple[Channel, list[dict[str, Any]], str]:
    """Runs of neighbouring bands that changed the same way by at least half as much as the worst."""
    directions = np.where(weights >= weights.max() / 2, np.sign(change.residual), 0)
    runs = []
    for index, group in enumerate(front_end.groups()):
        edges_hz = front_end.band_edges_hz(group.kind)
        bands = np.arange(len(edges_hz) - 2)
        for run in np.split(bands, np.flatnonzero(np.diff(directions[group.features])) + 1):
            features = run + group.features.start
            if directions[features[0]]:
                band: dict[str, Any] = {
                    "channel": channels[index // 2].number,
                    "level": group.kind,
                    "low_hz": _rounded(edges_hz[run[0] : run[0] + 2].mean()),
                    "high_hz": _rounded(edges_hz[run[-1] + 1 : run[-1] + 3].mean()),
                    "change_db": round(float(change.residual[features].mean()), 1),
                }
                runs.append((float(weights[features].sum()), channels[index // 2], band))
    runs.sort(key=lambda run: -run[0])
    _, channel, worst = runs[0]
    sentence = (
        f"{channel_title(channel)}: the {worst['level']} level from {worst['low_hz']:g} to "
        f"{worst['high_hz']:g} Hz is {abs(worst['change_db']):.0f} dB {_side(worst['change_db'])}"
    )
    return channel, [band for *_, band in runs[:MAX_LISTED]], sentence


def _side(change: float) -> str:
    return "above baseline" if change > 0 else "below baseline"


def _rounded(frequency_hz: float) -> float:
    return float(f"{frequency_hz:.3g}")
