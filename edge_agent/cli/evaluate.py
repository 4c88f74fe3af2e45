"""`stethos evaluate`."""

from typing import Annotated

import msgspec
import typer

from edge_agent.asset import Facts
from edge_agent.cli.options import Json, with_alarm_settings, with_facts
from edge_agent.cli.progress import counting
from edge_agent.model.bundle import asset_for
from edge_agent.monitor.reference import NORMAL
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.pipeline.evaluation import Evaluation, Evaluator, held_out
from edge_agent.recordings.dataset import find_dataset
from edge_agent.recordings.labelled_table import read_labelled_table
from edge_agent.reports.text_table import aligned


@with_facts
@with_alarm_settings
def evaluate(
    dataset: Annotated[
        str, typer.Argument(metavar="DATASET", help="A folder for each label, DCASE or MIMII, or a table.")
    ],
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="The model to measure.")],
    label: Annotated[str | None, typer.Option(metavar="COLUMN", help="A table's column of labels.")] = None,
    json: Json = False,
    *,
    facts: Facts,
    alarms: AlarmSettings,
) -> None:
    """Measure a model on labelled recordings that it has not seen."""
    if label:
        evaluator = Evaluator(model, "", facts, alarms)
        table = read_labelled_table(dataset, label, asset_for(facts, evaluator.model))
        if table.dropped_rows:
            typer.echo(f"Left out {table.dropped_rows} row(s) that lack a value or a label.", err=True)
        _show(evaluator.on_table(table), "rows", json=json)
        return
    for machine, recordings in held_out(find_dataset(dataset)).items():
        with counting("Scoring", len(recordings)) as advance:
            evaluation = Evaluator(model, machine, facts, alarms).on_recordings(recordings, advance)
        examples = "recordings of the test split" if recordings[0].split == "test" else "recordings"
        _show(evaluation, examples, json=json)


def _show(evaluation: Evaluation, examples: str, *, json: bool) -> None:
    if json:
        print(msgspec.json.encode(evaluation).decode())
        return
    machine = f"{evaluation.machine}: " if evaluation.machine else ""
    print(f"{machine}{evaluation.examples} {examples}")
    print(aligned(_figures(evaluation)), aligned(_confusion(evaluation)), sep="\n\n", end="\n\n")


def _figures(evaluation: Evaluation) -> list[list[str]]:
    ranking = "needs both healthy and faulty examples"
    alarms = str(evaluation.false_alarms or "not counted: there is no timeline of healthy data")
    cautions = []
    if learned := evaluation.learned_examples:
        alarms = alarms.replace("held-out ", "")
        cautions.append(f"the model was fitted on at least {learned} of these, which flatters it")
    if unjudged := evaluation.unjudged_examples:
        cautions.append(f"{unjudged} more could not be judged, and are left out; `stethos replay` says why")
    if NORMAL not in evaluation.confusion:
        cautions.append("no label is normal, healthy or ok, so none of these counts as healthy")
    return [
        ["AUC", ranking if evaluation.auc is None else f"{evaluation.auc:.3f}"],
        ["pAUC", ranking if evaluation.pauc is None else f"{evaluation.pauc:.3f}"],
        ["macro F1", f"{evaluation.macro_f1:.3f}"],
        ["unknown", f"{evaluation.unknown_share:.1%} of the answers"],
        ["alarms", alarms],
        *(["caution", caution] for caution in cautions),
    ]


def _confusion(evaluation: Evaluation) -> list[list[str]]:
    counts = evaluation.confusion
    answers = _healthy_first({answer for row in counts.values() for answer in row})
    rows = [
        [truth, *(str(counts[truth].get(answer, 0)) for answer in answers)]
        for truth in _healthy_first(set(counts))
    ]
    return [["truth \\ answer", *answers], *rows]


def _healthy_first(labels: set[str]) -> list[str]:
    return sorted(labels, key=lambda label: (label != NORMAL, label))
