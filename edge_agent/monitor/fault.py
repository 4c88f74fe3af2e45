"""The fault alarm: one alarm, fed by the model's verdicts and by the bearing's defect lines."""

from typing import NamedTuple

from edge_agent.dsp.envelope import Envelope
from edge_agent.dsp.frontend import FrontEnd
from edge_agent.facts import Facts
from edge_agent.monitor import change, lines
from edge_agent.monitor.alarm import Finding, When
from edge_agent.monitor.change import ChangeJudge, ChangeState
from edge_agent.monitor.events import AlarmKind, Event, Severity
from edge_agent.monitor.explain import explain_change
from edge_agent.monitor.lines import LineJudge
from edge_agent.monitor.reference import Reference, Verdict
from edge_agent.monitor.state import MonitorState
from edge_agent.signal import Channel


class Knowledge(NamedTuple):
    """What the monitor needs of a model."""

    sha256: str
    front_end: FrontEnd
    reference: Reference


class FaultWatch:
    def __init__(
        self, state: MonitorState, model: Knowledge | None, facts: Facts, limit_factor: float
    ) -> None:
        self._state = state
        self._alarm = state.alarms[AlarmKind.FAULT]
        self._model = model
        self.changes = self.lines = None
        if model:
            if state.change.model != model.sha256:
                state.change = ChangeState(model.sha256, state.change.latch)
            self.changes = ChangeJudge(
                model.front_end, model.reference, state.change, limit_factor=limit_factor
            )
        if facts.bearing:
            baseline = model.reference.envelope if model else None
            self.lines = LineJudge(facts.bearing, baseline, state.line, limit_factor=limit_factor)

    def observe_window(
        self, when: When, verdict: Verdict | None, elapsed_s: float, channels: tuple[Channel, ...]
    ) -> list[Event]:
        # An alarm whose judge was taken out of the config must still end.
        if self.changes and verdict:
            self.changes.observe(verdict, elapsed_s)
        else:
            self._state.change.latch.observe(None, elapsed_s, change.DELAYS)
        if self.lines is None:
            self._state.line.observe(None, elapsed_s, lines.DELAYS)
        return self._update(when, channels)

    def observe_envelope(
        self, when: When, envelope: Envelope, rpm: float, elapsed_s: float, channels: tuple[Channel, ...]
    ) -> list[Event]:
        assert self.lines is not None
        self.lines.observe(envelope, rpm, elapsed_s)
        return self._update(when, channels)

    def _update(self, when: When, channels: tuple[Channel, ...]) -> list[Event]:
        severity = self._state.change.latch.severity or self._state.line.severity
        if severity is None:
            return self._alarm.clear(when, "The signs of a fault have gone")
        finding = self._news(severity, channels)
        return self._alarm.report(when, finding) if finding else []

    def _news(self, severity: Severity, channels: tuple[Channel, ...]) -> Finding | None:
        changed, cause = None, None
        if self.changes and self.changes.found and self._state.change.latch.severity:
            changed, cause = self.changes.found
        fault = changed.fault if changed else None
        seen = self.lines.seen if self.lines else None
        # A line may name a new alarm at once. It must have lasted to interrupt people a second time.
        lasting_defect = seen.line.defect if seen and self._state.line.severity else None
        if not self._alarm.worsened_by(severity, fault or lasting_defect):
            return None
        by_line = self.lines.finding(seen, severity, channels) if self.lines and seen else None
        if by_line and self.changes and not changed:
            changed = self.changes.lately()
        if not (changed and self._model):
            return by_line
        by_change = explain_change(changed, cause, severity, self._model.front_end, channels)
        if by_line is None:
            return by_change
        evidence = {**by_line.evidence, **by_change.evidence, "cause": cause or by_line.evidence["cause"]}
        return (by_change if fault else by_line)._replace(evidence=evidence)
