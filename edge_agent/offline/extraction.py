"""Recordings on disk to features, for `learn` and `train`."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from edge_agent.dsp.frontend import FrontEnd, Spacing
from edge_agent.dsp.health import Symptom
from edge_agent.errors import StethosError
from edge_agent.facts import Facts
from edge_agent.model.collector import FeatureCollector
from edge_agent.model.features import SUFFIX, FeatureRecording, FeatureSet
from edge_agent.sources.recordings import open_recording, timeline

FLAW_REPAIRS = {
    Symptom.NOT_FINITE: "Find them with `stethos inspect` and repair them, or leave the file out",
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
    on_caution: Callable[[str], None] = lambda caution: None,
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
    for caution in _cautions(collector, extracted, waveforms):
        on_caution(caution)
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


def without_copies(extracted: FeatureSet) -> FeatureSet:
    """A copy would be held out beside its original, and make the healthy data look steadier than it is."""
    firsts: dict[int, FeatureRecording] = {}
    for recording in extracted.recordings:
        firsts.setdefault(hash(recording.features.tobytes()), recording)
    return replace(extracted, recordings=list(firsts.values()))


def _refuse_flaws(collector: FeatureCollector, extracted: FeatureSet) -> None:
    """A moment of digital silence is skipped as a gap. NaN, or a sensor that is mostly dead, is refused."""
    mostly_unusable = extracted.window_count * extracted.front_end.window_s < collector.seconds / 2
    for symptom, (name, channel) in collector.first_flaws.items():
        if symptom is Symptom.NOT_FINITE or mostly_unusable:
            raise StethosError(f"{name}: channel {channel} {symptom.value}", FLAW_REPAIRS[symptom])


def _cautions(collector: FeatureCollector, extracted: FeatureSet, waveforms: list[str]) -> Iterator[str]:
    """What a user should know of data that was not bad enough to refuse."""
    for channel, clipped_s in collector.clipped_s.items():
        yield f"Channel {channel} is clipping for {clipped_s:.3g} s, which hides any rise. Lower the gain."
    if Symptom.FLAT in collector.first_flaws:
        name, channel = collector.first_flaws[Symptom.FLAT]
        yield f"Flat lines were left out, the first in channel {channel} of {name}. Check the sensor."
    used = {each.name for each in extracted.recordings}
    if unused := [path for path in waveforms if path not in used]:
        yield f"{len(unused)} recording(s) fill no window and were left out, such as {unused[0]}."
