"""Counts a model's false alarms on healthy data that it has not seen."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from edge_agent.facts import NOT_TOLD
from edge_agent.model.bundle import Model
from edge_agent.model.features import FeatureSet
from edge_agent.model.manifest import Rehearsal
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import Transition
from edge_agent.monitor.monitor import Monitor
from edge_agent.monitor.reference import STOPPED
from edge_agent.monitor.settings import AlarmSettings

HELD_OUT_SHARE = 0.25


def held_out_windows(window_modes: NDArray[np.intp]) -> NDArray[np.bool_]:
    """The latest windows of each mode, as a model is only ever asked about what comes after its data."""
    held_out = np.zeros(len(window_modes), bool)
    for mode in np.unique(window_modes):
        members = np.flatnonzero(window_modes == mode)
        held_out[members[int(len(members) * (1 - HELD_OUT_SHARE)) :]] = True
    return held_out


def rehearse(model: Model, healthy: FeatureSet, settings: AlarmSettings | None = None) -> Rehearsal:
    """Replay `healthy` through the real monitor. Only time during which the machine ran counts."""
    monitor = Monitor("rehearsal", model.knowledge, NOT_TOLD, settings or AlarmSettings(), None)
    window_s = healthy.front_end.window_s
    times_s = np.concatenate([recording.times_s for recording in healthy.recordings])
    false_alarms = running_windows = 0
    for time_s, verdict in zip(times_s.tolist(), model.scorer.score(healthy.features), strict=True):
        events = monitor.observe_window(When(time_s), window_s, verdict)
        false_alarms += sum(event.state is Transition.RAISED for event in events)
        running_windows += verdict.label != STOPPED
    spacing_s = max(float(np.median(np.diff(times_s))) if len(times_s) > 1 else 0.0, window_s or 1.0)
    return false_alarm_bound(false_alarms, max(running_windows, 1) * spacing_s / 3600)


def false_alarm_bound(false_alarms: int, hours: float) -> Rehearsal:
    """The Poisson bound: even no alarm in T hours leaves room for 3/T an hour."""
    return Rehearsal(false_alarms, hours, float(gammaincinv(false_alarms + 1, 0.95)) / hours)
