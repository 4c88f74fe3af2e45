"""A model in a few lines of text."""

from edge_agent.dsp.frontend import FrontEnd, TableFrontEnd
from edge_agent.model.bundle import Model


def summarise_model(model: Model) -> str:
    manifest, modes = model.manifest, model.scorer.reference.modes
    running = [str(mode.windows) for mode in modes if not mode.stopped]
    lines = {
        "method": manifest.method,
        "features": describe_front_end(manifest.front_end),
        "modes": f"{len(running)} running ({', '.join(running)} windows)"
        + (", and stopped" if len(running) < len(modes) else ""),
        "faults": ", ".join(manifest.faults) or "none known; any lasting change is `unknown`",
        "rehearsal": manifest.rehearsal,
    }
    return "\n".join(f"  {name:<10} {text}" for name, text in lines.items() if text)


def describe_front_end(front_end: FrontEnd) -> str:
    if isinstance(front_end, TableFrontEnd):
        return f"{front_end.feature_count} columns of a table, a row at a time"
    return (
        f"{len(front_end.channels)} channel(s) at {front_end.rate_hz:g} Hz, "
        f"windows of {front_end.window_s:.3g} s, "
        f"{front_end.steady.bands} steady and {front_end.peak.bands} peak {front_end.spacing} bands"
    )
