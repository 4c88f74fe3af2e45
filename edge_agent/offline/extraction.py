"""Recordings on disk to features, for `learn` and `train`."""

from collections.abc import Callable
from dataclasses import replace

from edge_agent.dsp.frontend import FrontEnd, Spacing
from edge_agent.dsp.health import Symptom
from edge_agent.errors import StethosError
from edge_agent.facts import Facts
from edge_agent.model.collector import FeatureCollector
from edge_agent.model.features import SUFFIX, FeatureSet
from edge_agent.sources.recordings import open_recording, timeline

FLAW_REPAIRS = {
    Symptom.NOT_FINITE: "Repair or remove those samples, or leave the file out",
    Symptom.FLAT: "Check the sensor, or pick the working channels with --channel",
}


def lowest_rate_hz(paths: list[str], facts: Facts) -> float | None:
    """The rate for a model of these recordings. At any higher one, it could tell them apart by rate."""
    rates = [open_recording(path, facts).stream.rate_hz for path in paths if not path.endswith(SUFFIX)]
    return min(filter(None, rates), default=None)


def extract_features(
    paths: list[str],
    facts: Facts,
    *,
    front_end: FrontEnd | None = None,
    spacing: Spacing = Spacing.MEL,
    rate_hz: float | None = None,
    on_recording: Callable[[], None] = lambda: None,
) -> FeatureSet:
    """The features of each recording that fills a window, under its path.

    The front end is the one given, else that of any features files among `paths`, else one designed for
    these recordings at `rate_hz`, which defaults to their lowest rate.
    """
    stored = {path: FeatureSet.load(path) for path in paths if path.endswith(SUFFIX)}
    waveforms = [path for path in paths if path not in stored]
    first_stored = next(iter(stored.values()), None)
    if first_stored:
        front_end, facts = front_end or first_stored.front_end, facts.over(first_stored.facts)
    if front_end is None:
        rate_hz = rate_hz or lowest_rate_hz(waveforms, facts)
    collector = FeatureCollector(facts, front_end=front_end, spacing=spacing, rate_hz=rate_hz)
    for recording, items in timeline(waveforms, facts):
        with StethosError.about(recording.path):
            for item in items:
                collector.feed(item)
        on_recording()
    extracted = collector.finish()
    _refuse_flaws(collector, extracted)
    for path, kept in stored.items():
        if kept.front_end != extracted.front_end:
            raise StethosError(
                f"{path} holds features made with other settings than the rest",
                "Use features files of one machine and one model",
            )
        renamed = [each._replace(name=f"{path}#{number}") for number, each in enumerate(kept.recordings)]
        extracted = replace(
            extracted, recordings=extracted.recordings + renamed, envelope=extracted.envelope or kept.envelope
        )
    return extracted


def _refuse_flaws(collector: FeatureCollector, extracted: FeatureSet) -> None:
    """A moment of digital silence is skipped as a gap. NaN, or a sensor that is mostly dead, is refused."""
    if collector.first_flaw is None:
        return
    name, channel, symptom = collector.first_flaw
    usable_s = extracted.window_count * extracted.front_end.window_s
    if symptom is Symptom.NOT_FINITE or usable_s < collector.seconds / 2:
        raise StethosError(f"{name}: channel {channel} {symptom.value}", FLAW_REPAIRS[symptom])
