"""Gathers a running machine's windows for a baseline, in a form that outlives a restart."""

import math

import msgspec
import numpy as np

from edge_agent.dsp.envelope import EnvelopeMean, envelope_spectrum
from edge_agent.dsp.frontend import FrontEnd
from edge_agent.dsp.physics import Span
from edge_agent.facts import Facts
from edge_agent.model.collector import ENOUGH_WINDOWS, is_sampled
from edge_agent.model.features import FeatureRecording, FeatureSet
from edge_agent.monitor.reference import EnvelopeBaseline
from edge_agent.monitor.screening import Screening
from edge_agent.signal import Floats

MOST_WINDOWS = 20_000
# Thinning drops whole runs, so that windows can still be pooled for a machine that works in strokes.
RUN_WINDOWS = 60


class LearningProgress(msgspec.Struct):
    """Times are running time by the clock. `own_features` means that the model in use has no say."""

    wanted_s: float
    forced: bool = False
    own_features: bool = False
    done_s: float = 0.0
    windows: int = 0
    spans: int = 0
    screening: Screening = msgspec.field(default_factory=Screening)

    @property
    def is_complete(self) -> bool:
        return self.done_s >= self.wanted_s - 1e-6 and self.windows >= ENOUGH_WINDOWS

    def expected_s(self, every_s: float | None) -> float:
        """Sparse snapshots take longer than was asked for, since a baseline needs enough of them."""
        window_s = self.done_s / self.windows if self.windows else every_s or 0.0
        return max(self.wanted_s, ENOUGH_WINDOWS * window_s)

    def anew(self) -> "LearningProgress":
        return LearningProgress(self.wanted_s, self.forced, self.own_features)


class Learner:
    """`heard` is what an earlier learner had gathered by the time of `progress`."""

    def __init__(self, progress: LearningProgress, facts: Facts, heard: FeatureSet | None = None) -> None:
        self.facts = facts
        self.longest_window_s = math.inf
        self.progress, self.front_end = progress, heard.front_end if heard else None
        recordings = heard.recordings if heard else []
        self._features: list[Floats] = [row for each in recordings for row in each.features]
        self._times_s: list[float] = [time_s for each in recordings for time_s in each.times_s.tolist()]
        self._envelopes = EnvelopeMean()
        if heard and heard.envelope:
            self._envelopes = EnvelopeMean(heard.envelope.unpacked(), ENOUGH_WINDOWS)

    def add_window(self, front_end: FrontEnd, features: Floats, time_s: float, elapsed_s: float) -> None:
        if self.front_end not in (None, front_end):
            self.progress, self._envelopes = self.progress.anew(), EnvelopeMean()
            self._features, self._times_s = [], []
        self.front_end, progress = front_end, self.progress
        if progress.is_complete:
            return
        if progress.windows // RUN_WINDOWS % (1 << (progress.windows // MOST_WINDOWS).bit_length()) == 0:
            self._features.append(features.copy())
            self._times_s.append(time_s)
        progress.windows += 1
        progress.done_s += min(elapsed_s, self.longest_window_s)
        if len(self._times_s) >= MOST_WINDOWS:
            kept = [at for at in range(len(self._times_s)) if at // RUN_WINDOWS % 2 == 0]
            self._features, self._times_s = (
                [self._features[at] for at in kept],
                [self._times_s[at] for at in kept],
            )

    def add_span(self, span: Span) -> None:
        if self.progress.is_complete:
            return
        self.progress.spans += 1
        if span.kurtoses:
            self.progress.screening.add(span, self.facts.bearing)
        if is_sampled(self.progress.spans) and (
            envelope := span.envelope or envelope_spectrum(span.samples, span.stream.rate_hz or 0.0)
        ):
            self._envelopes.add(envelope)

    def heard(self) -> FeatureSet | None:
        if not (self.front_end and self._times_s):
            return None
        recording = FeatureRecording("live", np.array(self._features), np.array(self._times_s))
        envelope = EnvelopeBaseline.of(self._envelopes.mean) if self._envelopes.mean else None
        return FeatureSet(self.front_end, [recording], self.facts, envelope)
