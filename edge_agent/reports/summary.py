"""A model in a few lines of text."""

from edge_agent.model.bundle import Model


def summarise_model(model: Model) -> str:
    manifest, modes = model.manifest, model.scorer.reference.modes
    running = [str(mode.windows) for mode in modes if not mode.stopped]
    lines = {
        "method": manifest.method,
        "features": manifest.front_end.description,
        "modes": f"{len(running)} running ({', '.join(running)} windows)"
        + (", and stopped" if len(running) < len(modes) else ""),
        "faults": ", ".join(manifest.faults) or "none known; any lasting change is `unknown`",
        "rehearsal": manifest.rehearsal,
    }
    return "\n".join(f"  {name:<10} {text}" for name, text in lines.items() if text)
