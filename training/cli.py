"""`stethos train`."""

from pathlib import Path
from typing import Annotated

import typer

from edge_agent.asset import Asset, Facts
from edge_agent.cli.options import Features, Force, Out, with_facts
from edge_agent.cli.progress import counting
from edge_agent.config.yaml_file import load_yaml
from edge_agent.dsp.frontend import Spacing
from edge_agent.errors import StethosError
from edge_agent.model.bundle import MANIFEST, REPORT, check_destination
from edge_agent.recordings.dataset import Labelled, find_dataset
from edge_agent.recordings.labelled_table import read_labelled_table
from edge_agent.reports.summary import summarise_model
from training.examples import Examples, from_recordings, from_table
from training.recipe import Recipe
from training.report import findings, headlines, render_report
from training.trainer import fit


@with_facts
def train(
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="A folder for each label, DCASE or MIMII, or a table.")
    ],
    out: Out,
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's column of labels.")] = None,
    recipe: Annotated[Path | None, typer.Option(metavar="FILE", help="YAML that overrides choices.")] = None,
    seed: Annotated[
        int, typer.Option(metavar="N", min=0, max=2**31, help="The same seed, the same model.")
    ] = 0,
    features: Features = Spacing.MEL,
    force: Force = False,
    *,
    facts: Facts,
) -> None:
    """Fit a model that names the faults in a labelled dataset, and alarms on any other."""
    chosen = load_yaml(recipe, Recipe) if recipe else Recipe()
    if label:
        check_destination(out)
        _train(
            from_table(read_labelled_table(dataset, label, Asset.of(facts)), dataset), chosen, seed, Path(out)
        )
        return
    machines: dict[str, list[Labelled]] = {}
    for each in find_dataset(dataset):
        machines.setdefault(each.machine, []).append(each)
    _check_destinations(out, list(machines))
    # Every machine is read first, so that a flaw in the last one leaves no mix of old and new models.
    examples = {
        machine: _read(machine or dataset, own, facts, features, force) for machine, own in machines.items()
    }
    for machine, own in examples.items():
        _train(own, chosen, seed, Path(out, machine))


def _check_destinations(out: str, machines: list[str]) -> None:
    if len(machines) > 1 and Path(out, MANIFEST).exists():
        raise StethosError(
            f"{out} is one model, and the dataset holds {len(machines)} machines, which need one each",
            "Give --out a new folder",
        )
    for machine in machines:
        check_destination(Path(out, machine))


def _read(subject: str, recordings: list[Labelled], facts: Facts, spacing: Spacing, force: bool) -> Examples:
    with counting(f"Reading {subject}", len(recordings)) as advance, StethosError.about(subject):
        return from_recordings(recordings, facts, spacing, advance, force=force)


def _train(examples: Examples, recipe: Recipe, seed: int, folder: Path) -> None:
    trained = fit(examples, recipe, seed, _announce)
    _announce("Writing the report")
    report = render_report(trained, folder.resolve().name, seed)
    model = trained.model.save(folder, examples.healthy, trained.rehearsal, {REPORT: report.encode()})
    counts = ", ".join(f"{label} ({own.window_count})" for label, own in examples.by_label.items())
    print(f"Trained {folder} on {examples.front_end.window_name}s: {counts}.")
    print(summarise_model(model))
    print("  held out  ", ", ".join(f"{share} {caption}" for caption, share in headlines(trained).items()))
    print(*(finding.text for finding in findings(trained)), sep="\n")
    print(f"The report is {folder / REPORT}")


def _announce(step: str) -> None:
    typer.echo(f"{step}...", err=True)
