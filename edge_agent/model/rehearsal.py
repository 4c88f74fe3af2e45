"""Counts a model's false alarms on healthy data that it has not seen."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincinv

from edge_agent.facts import NOT_TOLD
from edge_agent.model.bundle import Model
from edge_agent.model.features import FeatureSet
from edge_agent.model.manifest import Rehearsal
from edge_agent.monitor.alarm import When
from edge_agent.monitor.events import AlarmKind, Event, Transition
from edge_agent.monitor.monitor import Judgement, Monitor, Window
from edge_agent.monitor.reference import STOPPED, Verdict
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
    false_alarms, running_times_s = 0, []
    for time_s, _, judgement in judge_features(model, healthy, settings or AlarmSettings()):
        false_alarms += count_false_alarms(judgement.events)
        running_times_s += [] if judgement.labels == [STOPPED] else [time_s]
    return false_alarm_bound(false_alarms, watched_hours(running_times_s, model))


def judge_features(
    model: Model, stored: FeatureSet, settings: AlarmSettings
) -> Iterator[tuple[float, Verdict, Judgement]]:
    """Each window's time, and what the model and the monitor make of it without its waveform."""
    monitor = Monitor("rehearsal", model.knowledge, NOT_TOLD, settings, None)
    times_s = np.concatenate([recording.times_s for recording in stored.recordings]).tolist()
    features = stored.features
    for time_s, row, verdict in zip(times_s, features, model.scorer.score(features), strict=True):
        yield (
            time_s,
            verdict,
            monitor.observe(When(time_s), None, None, [Window(stored.front_end, row, verdict)]),
        )


def count_false_alarms(events: Iterable[Event]) -> int:
    return sum(event.alarm is AlarmKind.FAULT and event.state is Transition.RAISED for event in events)


def watched_hours(times_s: list[float], model: Model) -> float:
    """By the clock: a snapshot stands for the time until the next. A longer pause counts as usual."""
    window_s = model.manifest.front_end.window_s or 1.0
    steps_s = np.diff(times_s) if times_s[1:] else np.array([window_s])
    longest_s = max(float(np.median(steps_s)), model.manifest.facts.every or 0.0, window_s)
    return max(len(times_s), 1) * max(float(np.clip(steps_s, 0, longest_s).mean()), window_s) / 3600


def false_alarm_bound(false_alarms: int, hours: float) -> Rehearsal:
    """The Poisson bound: even no alarm in T hours leaves room for 3/T an hour."""
    return Rehearsal(false_alarms, hours, float(gammaincinv(false_alarms + 1, 0.95)) / hours)
