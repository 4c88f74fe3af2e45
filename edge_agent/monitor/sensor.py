"""The sensor alarm. A verdict expires: whenever no recent window was judged, this says why.

Three counts run from the last judged window: the seconds of signal, the snapshots, and the seconds for which
the agent has listened. All are saved, so that no restart sets them back.
"""

import math
import re
from typing import NamedTuple

import msgspec

from edge_agent.dsp.health import Flaw
from edge_agent.monitor.alarm import DOUBLING_DB, Alarm, When
from edge_agent.monitor.detector import Finding
from edge_agent.monitor.events import Event, Severity
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.latch import Delays, Latch
from edge_agent.signal import Channel

DELAYS = Delays(raise_after_s=3.0, clear_after_s=5.0, most_s=math.inf)
MISSED_WINDOWS = 3
# A machine takes a moment to be heard after the plant starts it.
MIN_MISSED_S = 7.0
# A device that fails goes through several errors in its first moments.
NEW_CAUSE_LASTS_S = 5.0
MOST_CAUSES_TOLD = 8


class Unjudged(msgspec.Struct):
    signal_s: float = 0.0
    snapshots: int = 0
    listened_s: float = 0.0
    silent_s: float = 0.0


class _Problem(NamedTuple):
    text: str
    channel: int | None = None


class SensorJudge:
    def __init__(self, latch: Latch, unjudged: Unjudged, blocker: str | None, window_s: float) -> None:
        self.latch, self.blocker, self.window_s = latch, blocker, window_s
        self._unjudged = unjudged
        self._cause: _Problem | None = None
        self._kind_of_cause, self._kind_since_s = "", 0.0
        self._begin_stretch()

    def hear(self) -> None:
        self._unjudged.silent_s = 0.0

    def observe_span(self, duration_s: float, weight_s: float, flaw: Flaw | None, channel: Channel) -> None:
        self._unjudged.signal_s += duration_s
        self._span_is_flawed = flaw is not None
        if flaw:
            self._cause = _Problem(f"{channel_title(channel)} {flaw.symptom.value}", channel.number)
            self._stretch_is_explained = True
            if not flaw.stale:
                self._stretch_is_flawed = True
                self.latch.observe(Severity.WARNING, weight_s, DELAYS)

    def observe_judgement(self, weight_s: float) -> None:
        """A fresh window was judged. `weight_s` is the time that it speaks for."""
        unjudged = self._unjudged
        unjudged.signal_s, unjudged.snapshots, unjudged.listened_s = 0.0, 0, 0.0
        self._stretch_is_judged = True
        if not self._span_is_flawed:
            self._cause = None
            own_s = self.window_s or 1.0
            self.latch.observe(None, own_s if self._stretch_is_flawed else max(weight_s, own_s), DELAYS)

    def observe_unheard(self) -> None:
        self._cause = _Problem("The sensor hardly hears a machine that is known to run. Check its mounting.")
        self._stretch_is_explained = True

    def end_stretch(self, unused_s: float, *, snapshot: bool) -> None:
        """`unused_s` is the end of the stretch, which was too short for a span."""
        self._unjudged.signal_s += unused_s
        if not self._stretch_is_judged:
            self._unjudged.snapshots += snapshot
            what = (
                "Snapshots are too short to fill"
                if snapshot
                else "The signal keeps breaking off before it fills"
            )
            if not self._stretch_is_explained:
                self._cause = _Problem(f"{what} a window of {self.window_s:.3g} s")
        self._begin_stretch()

    def report_trouble(self, cause: str) -> None:
        self._cause, self._unjudged.silent_s = _Problem(cause), 0.0
        self.latch.hold(Severity.WARNING)

    def listen(self, elapsed_s: float, limit_s: float, source_trouble: str | None) -> None:
        """Time has passed for an agent whose source may be silent for `limit_s`."""
        unjudged = self._unjudged
        unjudged.listened_s += elapsed_s
        unjudged.silent_s += elapsed_s
        expired = unjudged.listened_s > limit_s + MISSED_WINDOWS * self.window_s
        if source_trouble and (self.latch.severity or unjudged.silent_s > limit_s or expired):
            self.report_trouble(source_trouble)
        elif unjudged.silent_s > limit_s:
            self._cause = _Problem(
                f"No data has come for over {limit_s:,.0f} s. Check the sensor and its connection."
            )
            self.latch.hold(Severity.WARNING)
        elif expired:
            self._expire()
        elif source_trouble:
            self._cause = _Problem(source_trouble)

    def update(self, alarm: Alarm, when: When) -> list[Event]:
        unjudged = self._unjudged
        missed_s = max(MISSED_WINDOWS * self.window_s, MIN_MISSED_S)
        if unjudged.snapshots >= MISSED_WINDOWS or unjudged.signal_s > missed_s:
            self._expire()
        cause = self._cause
        if self.blocker:
            cause = _Problem(self.blocker)
            self.latch.hold(Severity.WARNING)
        if not self.latch.severity:
            return alarm.clear(when, "The sensor delivers good data again")
        return self._tell(alarm, when, cause) if cause else []

    def _tell(self, alarm: Alarm, when: When, cause: _Problem) -> list[Event]:
        """The state follows the present cause at once. An event tells of each new one that lasts."""
        now_s = when.now_s if math.isfinite(when.now_s) else when.time_s
        # Counts and file numbers change while the cause stays the same.
        if (kind := re.sub(r"[\d.,]+", "", cause.text)[:200]) != self._kind_of_cause:
            self._kind_of_cause, self._kind_since_s = kind, now_s
        finding = Finding(cause.channel, None, cause.text, {"cause": cause.text}, {kind: DOUBLING_DB})
        is_news = alarm.doubled(finding.signs) and abs(now_s - self._kind_since_s) >= NEW_CAUSE_LASTS_S
        if not alarm.status.active or (is_news and len(alarm.told) < MOST_CAUSES_TOLD):
            return alarm.report(when, Severity.WARNING, finding)
        if cause.text != alarm.status.message:
            alarm.restate(finding)
        return []

    def _begin_stretch(self) -> None:
        self._stretch_is_flawed = self._stretch_is_explained = self._stretch_is_judged = False
        self._span_is_flawed = False

    def _expire(self) -> None:
        if not (self._cause or self.latch.severity):
            self._cause = _Problem(f"Too little signal comes to fill a window of {self.window_s:.3g} s")
        self.latch.hold(Severity.WARNING)
