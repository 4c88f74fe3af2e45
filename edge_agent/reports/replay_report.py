"""The page of a replay: its events, the score over time, and spectra against the baseline."""

import math
from array import array

import numpy as np
from markupsafe import Markup

from edge_agent.monitor.events import AlarmKind, Event, Transition
from edge_agent.monitor.explain import channel_title
from edge_agent.monitor.reference import STOPPED
from edge_agent.pipeline import ChannelSpectra, Pipeline, Reading
from edge_agent.pipeline.spectra import BandSpectrum, EnvelopeSpectrum
from edge_agent.reports.charts import Axis, Mark, Series, Tone, line_chart, render
from edge_agent.reports.timeline_text import clock_text

MAX_SPECTRA = 4
MAX_MARKED_EVENTS = 30


class ReplayReport:
    """Listens to a replay, and then renders it."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._times_s, self._scores, self._velocities = array("d"), array("f"), array("f")
        self._events: list[Event] = []
        self._spectra: list[tuple[str, list[ChannelSpectra]]] = []

    def add_reading(self, reading: Reading) -> None:
        self._times_s.append(reading.time_s)
        self._scores.append(math.nan if reading.score is None or reading.label == STOPPED else reading.score)
        self._velocities.append(math.nan if reading.velocity_mm_s is None else reading.velocity_mm_s)

    def add_event(self, event: Event) -> None:
        self._events.append(event)
        worsened = event.alarm is not AlarmKind.SENSOR and event.state is not Transition.CLEARED
        if worsened and len(self._spectra) < MAX_SPECTRA:
            spectra = [each for each in self._pipeline.spectra() if each.channel.number == event.channel]
            heading = f"{event.alarm.capitalize()} {event.state} at {clock_text(event.time.timestamp())}"
            self._spectra.append((heading, spectra))

    def page(self, machine: str, paths: list[str], cautions: list[str]) -> str:
        moments = self._spectra or [("The last window", self._pipeline.spectra())]
        return render(
            "replay.html",
            title=f"Replay of {machine}",
            recordings=paths[0] if len(paths) == 1 else f"{len(paths)} recordings, {paths[0]} to {paths[-1]}",
            state=self._pipeline.state,
            cautions=cautions,
            events=[(clock_text(event.time.timestamp()), event, _tone(event)) for event in self._events],
            trends=self._trends(),
            spectra=[(heading, _spectrum_charts(spectra)) for heading, spectra in moments if spectra],
        )

    def _trends(self) -> list[Markup]:
        if not self._times_s:
            return []
        start_s, length_s = self._times_s[0], self._times_s[-1] - self._times_s[0]
        units = (("Days", 86_400), ("Hours", 3600), ("Minutes", 60))
        unit, unit_s = next((each for each in units if length_s >= 3 * each[1]), ("Seconds", 1))
        marks = [
            Mark((event.time.timestamp() - start_s) / unit_s, f"{event.alarm} {event.state}", _tone(event))
            for event in self._events[:MAX_MARKED_EVENTS]
        ]
        time_axis = Axis(f"{unit} since {clock_text(start_s)}", marks=marks)
        times = (np.array(self._times_s) - start_s) / unit_s
        limits = self._pipeline.velocity_limits
        velocity_marks = [
            Mark(limits.warning, "warning", "warning"),
            Mark(limits.critical, "critical", "critical"),
        ]
        score_marks = [Mark(self._pipeline.score_limit or 1.0, "limit of healthy")]
        trends = {
            "Score (blank while stopped)": (self._scores, Axis("Score", log=True, marks=score_marks)),
            "Velocity RMS": (self._velocities, Axis("mm/s", marks=velocity_marks)),
        }
        return [
            line_chart(title, [Series(title, times, values)], time_axis, axis)
            for title, (values, axis) in trends.items()
            if np.isfinite(values).any()
        ]


def envelope_chart(title: str, envelope: EnvelopeSpectrum) -> Markup:
    frequencies_hz = envelope.step_hz * np.arange(len(envelope.levels_db))
    # The deep notches between lines say nothing, and would squeeze the lines together.
    floor_db = np.median(envelope.baseline_db or envelope.levels_db) - 10
    series = [Series("measured", frequencies_hz, np.maximum(envelope.levels_db, floor_db))]
    if envelope.baseline_db:
        series.insert(
            0, Series("baseline", frequencies_hz, np.maximum(envelope.baseline_db, floor_db), "good")
        )
    lines = sorted(Mark(hz, defect.replace("_", " "), "warning") for defect, hz in envelope.lines_hz.items())
    return line_chart(f"{title}: envelope spectrum", series, Axis("Hz", marks=lines), Axis("Modulation, dB"))


def _spectrum_charts(spectra: list[ChannelSpectra]) -> list[Markup]:
    charts = []
    for each in spectra:
        title = channel_title(each.channel)
        charts += [
            _band_chart(f"{title}: steady level", each.steady),
            _band_chart(f"{title}: peak level", each.peak),
        ]
        if each.envelope and each.envelope.lines_hz:
            charts.append(envelope_chart(title, each.envelope))
    return charts


def _band_chart(title: str, spectrum: BandSpectrum) -> Markup:
    series = [Series("measured", spectrum.frequencies_hz, spectrum.levels_db)]
    if spectrum.baseline_db and spectrum.upper_db:
        series.append(Series("baseline", spectrum.frequencies_hz, spectrum.baseline_db, "good"))
        series.append(Series("healthy 95%", spectrum.frequencies_hz, spectrum.upper_db, "muted"))
    return line_chart(title, series, Axis("Hz"), Axis("dB"))


def _tone(event: Event) -> Tone:
    if event.state is Transition.CLEARED:
        return "good"
    return "critical" if event.severity == "critical" else "warning"
