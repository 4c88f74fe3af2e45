"""Fits a model to examples, beside one for each fold, whose held-out windows set its limits and judge it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from edge_agent.model.baseline import Baseline, fit_baseline
from edge_agent.model.bundle import Model
from edge_agent.model.features import FeatureSet
from edge_agent.model.learning import MAX_FITTED_WINDOWS, baseline_model
from edge_agent.model.manifest import Rehearsal
from edge_agent.model.rehearsal import rehearse
from training.classifiers import Selection, select_classifier
from training.examples import Examples
from training.folds import assign_folds
from training.fusion import Fusion, Limits
from training.hdm import Reconstruction, fit_hdms
from training.recipe import Recipe
from training.roundtrip.arrays import Floats, Ints
from training.speeds import SpeedRange


class HeldOut(NamedTuple):
    """Each window, as judged by the models of the fold that held it out."""

    folds: Ints
    scores: Floats
    labels: list[str]
    baseline_scores: Floats
    reconstruction: Reconstruction


@dataclass(frozen=True)
class Trained:
    model: Model
    fusion: Fusion
    examples: Examples
    selection: Selection | None
    held_out: HeldOut
    rehearsal: Rehearsal | None


class _Footing(NamedTuple):
    """The closed-form parts, fitted on some rows, and the baseline's view of all rows."""

    healthy: FeatureSet
    baseline: Baseline
    speeds: SpeedRange | None
    scores: Floats
    deviations: Floats


@threadpool_limits.wrap(1)  # type: ignore[untyped-decorator]
def fit(
    examples: Examples, recipe: Recipe, seed: int, progress: Callable[[str], None] = lambda step: None
) -> Trained:
    examples = examples.thinned(MAX_FITTED_WINDOWS)
    y = examples.y
    progress("Fitting the baseline")
    everything = np.ones(len(y), bool)
    whole = _fit_footing(examples, everything)
    folds = assign_folds(examples, _conditions(whole), recipe.folds, np.random.default_rng(seed))
    # Each list that follows has an entry for each fold, and then one for the model itself.
    parts = [*(folds != fold for fold in range(recipe.folds)), everything]
    footings = [*(_fit_footing(examples, part) for part in parts[:-1]), whole]

    progress("Training the VAEs")
    sets = [(footing.deviations[part], y[part]) for footing, part in zip(footings, parts, strict=True)]
    hdms = fit_hdms(sets, recipe.hdm, seed)
    views = [
        (footing.scores[~part], *hdm.reconstruct(footing.deviations[~part]))
        for footing, hdm, part in zip(footings, hdms, parts[:-1], strict=False)
    ]
    baseline_scores, errors, energies = (_in_order(pieces, folds) for pieces in zip(*views, strict=True))

    selection = None
    if examples.faults:
        splits = [(np.flatnonzero(part), np.flatnonzero(~part)) for part in parts[:-1]]
        selection = select_classifier(
            examples.X, y, splits, seed=seed, choices=recipe.classifier, progress=progress
        )
    classifiers = [*selection.of_folds, selection.classifier] if selection else [None] * len(parts)

    progress("Judging on held-out data")
    fusions = [
        Fusion(
            footing.healthy,
            footing.baseline,
            footing.speeds,
            hdm,
            Limits.fit(
                baseline_scores[part],
                Reconstruction(errors[part], energies[part]),
                y[part],
                is_table=examples.is_table,
            ),
            examples.faults,
            classifier,
            selection.winner.threshold if selection else 1.0,
        )
        for footing, hdm, classifier, part in zip(footings, hdms, classifiers, parts, strict=True)
    ]
    *understudies, model = (fusion.model(_method(selection)) for fusion in fusions)
    scores, labels = _judge(understudies, examples.X, folds)
    latest = examples.healthy.select(~parts[-2][y == 0])
    return Trained(
        model,
        fusions[-1],
        examples,
        selection,
        HeldOut(folds, scores, labels, baseline_scores, Reconstruction(errors, energies)),
        rehearse(understudies[-1], latest) if examples.in_time_order else None,
    )


def _fit_footing(examples: Examples, part: NDArray[np.bool_]) -> _Footing:
    healthy = examples.healthy.select(part[examples.y == 0])
    baseline = fit_baseline(healthy.front_end, healthy.features, examples.stopped)
    at_rest = np.array([mode.stopped for mode in baseline.modes])
    running = healthy.select(~at_rest[baseline.modes_of(healthy.features)])
    speeds = None if examples.is_table else SpeedRange.fit([each.features for each in running.recordings])
    verdicts = baseline_model(baseline, healthy).scorer.score(examples.X)
    return _Footing(
        healthy,
        baseline,
        speeds,
        np.array([verdict.score for verdict in verdicts]),
        np.array([verdict.deviation for verdict in verdicts]),
    )


def _conditions(footing: _Footing) -> Ints:
    """The operating condition of each healthy window. Every fold must learn from each."""
    recordings = footing.healthy.recordings
    if footing.speeds:
        return np.repeat(np.arange(len(recordings)), [len(each.features) for each in recordings])
    return footing.baseline.modes_of(footing.healthy.features)


def _judge(understudies: list[Model], X: Floats, folds: Ints) -> tuple[Floats, list[str]]:
    verdicts = [model.scorer.score(X[folds == fold]) for fold, model in enumerate(understudies)]
    scores = _in_order([np.array([verdict.score for verdict in own]) for own in verdicts], folds)
    labels = _in_order([np.array([verdict.label for verdict in own]) for own in verdicts], folds)
    return scores, labels.tolist()


def _in_order(by_fold: Sequence[np.ndarray], folds: Ints) -> np.ndarray:
    """Puts the values of each fold's held-out rows back in the rows' order."""
    return np.concatenate(by_fold)[np.argsort(np.argsort(folds, kind="stable"))]


def _method(selection: Selection | None) -> str:
    if selection is None:
        return "baseline and healthy VAE"
    winner = selection.winner
    return f"baseline, HDM and a classifier ({winner.candidate}, balanced by {winner.balancing})".replace(
        "_", " "
    )
