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
from training.hdm import Hdm, Reconstruction, fit_hdms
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
    """The closed-form parts, fitted on the rows in `part`, and the baseline's view of all rows."""

    part: NDArray[np.bool_]
    healthy: FeatureSet
    baseline: Baseline
    speeds: SpeedRange | None
    scores: Floats
    deviations: Floats


def fit(
    examples: Examples, recipe: Recipe, seed: int, progress: Callable[[str], None] = lambda step: None
) -> Trained:
    with threadpool_limits(1):
        return _fit(examples.thinned(MAX_FITTED_WINDOWS), recipe, seed, progress)


def _fit(examples: Examples, recipe: Recipe, seed: int, progress: Callable[[str], None]) -> Trained:
    """Each list here has an entry for each fold's understudy, and then one for the model itself."""
    progress("Fitting the baseline")
    X, y = examples.X, examples.y
    whole = _fit_footing(examples, np.ones(len(y), bool))
    folds = assign_folds(examples, _conditions(whole), recipe.folds, np.random.default_rng(seed))
    footings = [*(_fit_footing(examples, folds != fold) for fold in range(recipe.folds)), whole]

    progress("Training the VAEs")
    hdms = fit_hdms([(each.deviations[each.part], y[each.part]) for each in footings], recipe.hdm, seed)
    baseline_scores, reconstruction = _unseen_views(footings[:-1], hdms[:-1], folds)

    selection = None
    if examples.faults:
        splits = [(np.flatnonzero(each.part), np.flatnonzero(~each.part)) for each in footings[:-1]]
        selection = select_classifier(X, y, splits, seed=seed, choices=recipe.classifier, progress=progress)
    classifiers = [*selection.of_folds, selection.classifier] if selection else [None] * len(footings)
    threshold = selection.winner.threshold if selection else 1.0

    progress("Judging on held-out data")
    fusions = []
    for (part, healthy, baseline, speeds, *_), hdm, classifier in zip(
        footings, hdms, classifiers, strict=True
    ):
        # An understudy's limits come from the other folds, so that its own stays unseen.
        limits = Limits.fit(
            baseline_scores[part], reconstruction.of(part), y[part], is_table=examples.is_table
        )
        fusions.append(Fusion(healthy, baseline, speeds, hdm, limits, examples.faults, classifier, threshold))
    *understudies, model = (fusion.model(_method(selection)) for fusion in fusions)
    held_out = HeldOut(folds, *_judge(understudies, X, folds), baseline_scores, reconstruction)
    latest = examples.healthy.select(folds[y == 0] == recipe.folds - 1)
    rehearsal = rehearse(understudies[-1], latest) if examples.in_time_order else None
    return Trained(model, fusions[-1], examples, selection, held_out, rehearsal)


def _fit_footing(examples: Examples, part: NDArray[np.bool_]) -> _Footing:
    healthy = examples.healthy.select(part[examples.y == 0])
    baseline = fit_baseline(healthy.front_end, healthy.features, examples.stopped)
    at_rest = np.array([mode.stopped for mode in baseline.modes])
    running = healthy.select(~at_rest[baseline.modes_of(healthy.features)])
    speeds = None if examples.is_table else SpeedRange.fit([each.features for each in running.recordings])
    verdicts = baseline_model(baseline, healthy).scorer.score(examples.X)
    return _Footing(
        part,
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


def _unseen_views(footings: list[_Footing], hdms: list[Hdm], folds: Ints) -> tuple[Floats, Reconstruction]:
    """Each row's baseline score and reconstruction, by the fold that held it out."""
    views = [
        (footing.scores[~footing.part], *hdm.reconstruct(footing.deviations[~footing.part]))
        for footing, hdm in zip(footings, hdms, strict=True)
    ]
    scores, errors, energies = (_in_order(pieces, folds) for pieces in zip(*views, strict=True))
    return scores, Reconstruction(errors, energies)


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
