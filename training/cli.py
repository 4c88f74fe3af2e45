"""`stethos train`."""

from pathlib import Path
from typing import Annotated

import typer

from edge_agent.cli.options import Features, Out, with_facts
from edge_agent.cli.progress import counting
from edge_agent.dsp.frontend import Spacing
from edge_agent.facts import Facts
from edge_agent.model.bundle import check_destination
from edge_agent.offline.summary import summarise_model
from edge_agent.sources.dataset import find_dataset, read_labelled_table
from edge_agent.sources.yaml_file import load_yaml
from training.examples import Examples, from_recordings, from_table
from training.recipe import Recipe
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
    *,
    facts: Facts,
) -> None:
    """Fit a model that names the faults in a labelled dataset, and alarms on any other."""
    chosen = load_yaml(recipe, Recipe) if recipe else Recipe()

    def save(examples: Examples, folder: Path) -> None:
        model = fit(examples, chosen, seed, lambda step: typer.echo(step, err=True))
        print(f"Trained {folder}.\n{summarise_model(model.save(folder, examples.healthy, None))}")

    if label:
        check_destination(out)
        save(from_table(read_labelled_table(dataset, label, facts), dataset), Path(out))
        return
    recordings = find_dataset(dataset)
    for machine in dict.fromkeys(each.machine for each in recordings):
        own = [each for each in recordings if each.machine == machine]
        check_destination(Path(out, machine))
        with counting("Reading", len(own)) as advance:
            examples = from_recordings(own, facts, features, advance)
        save(examples, Path(out, machine))
