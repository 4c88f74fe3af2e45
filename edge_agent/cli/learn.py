"""`stethos learn`."""

from edge_agent.cli.options import Features, Out, Recordings, with_facts
from edge_agent.cli.progress import counting
from edge_agent.dsp.frontend import Spacing
from edge_agent.facts import Facts
from edge_agent.model.bundle import check_destination
from edge_agent.model.learning import learn_and_save
from edge_agent.offline.extraction import extract_features
from edge_agent.offline.summary import summarise_model
from edge_agent.sources.recordings import find_recordings


@with_facts
def learn(recordings: Recordings, out: Out, features: Features = Spacing.MEL, *, facts: Facts) -> None:
    """Fit a model to recordings of a healthy machine. Include every speed and load that it runs at."""
    check_destination(out)
    paths = find_recordings(recordings)
    with counting("Reading", len(paths)) as advance:
        healthy = extract_features(paths, facts, spacing=features, on_recording=advance)
    model = learn_and_save(healthy, out)
    print(f"Learned {out} from {healthy.window_count} windows of {len(paths)} recording(s).")
    print(summarise_model(model))
