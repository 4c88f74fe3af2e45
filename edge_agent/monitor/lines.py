"""Watches the envelope spectrum for a bearing's defect lines. It needs no model."""

import math
from typing import NamedTuple

from edge_agent.dsp.bearing import Line, find_defect
from edge_agent.dsp.envelope import Envelope, EnvelopeMean
from edge_agent.facts import Bearing
from edge_agent.monitor.alarm import Finding
from edge_agent.monitor.events import Severity
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.latch import Delays, Latch
from edge_agent.monitor.reference import EnvelopeBaseline
from edge_agent.signal import Channel

DELAYS = Delays(raise_after_s=15.0, clear_after_s=120.0, most_s=5.0)
AVERAGED_SPECTRA = 3
MIN_RISE_DB = 6.0
SAME_SPEED_TOLERANCE = 0.005


class SeenLine(NamedTuple):
    """`rise_db` is over the baseline, or over the spectrum's own floor where there is none."""

    line: Line
    rise_db: float


class LineJudge:
    def __init__(
        self, bearing: Bearing, baseline: EnvelopeBaseline | None, latch: Latch, *, limit_factor: float
    ) -> None:
        self.latch = latch
        self.seen: SeenLine | None = None
        self.envelopes = EnvelopeMean()
        self._bearing = bearing
        self._baseline = baseline
        self._min_rise_db = MIN_RISE_DB * limit_factor
        self._rpm = 0.0

    def observe(self, envelope: Envelope, rpm: float, elapsed_s: float) -> None:
        if not math.isclose(rpm, self._rpm, rel_tol=SAME_SPEED_TOLERANCE):
            # Lines move with the speed, and would smear.
            self.envelopes, self._rpm = EnvelopeMean(), rpm
        mean = self.envelopes.add(envelope, memory=AVERAGED_SPECTRA)
        lines = [find_defect(mean, column, self._bearing, rpm) for column in range(len(mean.power))]
        risen = [SeenLine(line, self._rise_db(mean, line)) for line in lines if line]
        worst = max(risen, key=lambda seen: seen.line.prominence_db, default=None)
        self.seen = worst if worst and worst.rise_db >= self._min_rise_db else None
        self.latch.observe(
            Severity.WARNING if self.seen else None,
            elapsed_s,
            DELAYS,
            calm=worst is None or worst.rise_db < self._min_rise_db / 2,
        )

    def finding(self, seen: SeenLine, severity: Severity, channels: tuple[Channel, ...]) -> Finding:
        line, channel = seen.line, channels[seen.line.column]
        against = "baseline" if self._baseline else "the noise floor"
        message = (
            f"{channel_title(channel)}: {line.defect.replace('_', '-')} line at {line.frequency_hz:.0f} Hz "
            f"is {seen.rise_db:.0f} dB above {against}"
        )
        details = {
            "defect": line.defect,
            "channel": channel.number,
            "frequency_hz": round(line.frequency_hz, 1),
            "above_floor_db": round(line.prominence_db, 1),
            "above_baseline_db": round(seen.rise_db, 1) if self._baseline else None,
        }
        return Finding(
            severity, channel.number, line.defect, message, {"cause": "defect_line", "line": details}
        )

    def _rise_db(self, envelope: Envelope, line: Line) -> float:
        if self._baseline is None:
            return line.prominence_db
        level_db = 10 * math.log10(envelope.power[line.column, round(line.frequency_hz / envelope.step_hz)])
        healthy_db = self._baseline.levels_db[line.column]
        nearest = min(round(line.frequency_hz / self._baseline.step_hz), len(healthy_db) - 1)
        return level_db - float(healthy_db[max(nearest - 1, 0) : nearest + 2].max())
