"""Fits a model to examples."""

from collections.abc import Callable

import numpy as np

from edge_agent.model.baseline import fit_baseline, healthy_limit
from edge_agent.model.bundle import Model
from training.classifiers import select_classifier
from training.classifiers.classifier import Scaler
from training.examples import Examples
from training.folds import assign_folds
from training.fusion import Fusion
from training.hdm import fit_hdms
from training.recipe import Recipe


def fit(examples: Examples, recipe: Recipe, seed: int, progress: Callable[[str], None]) -> Model:
    X, y = examples.X, examples.y
    baseline = fit_baseline(examples.front_end, X[y == 0], examples.stopped)
    folds = assign_folds(examples, baseline.modes_of(X[y == 0]), recipe.folds, np.random.default_rng(seed))
    splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(recipe.folds)]
    parts = [*(rows for rows, _ in splits), np.arange(len(y))]
    progress("Training the VAEs")
    scalers = [Scaler.of(X[rows][y[rows] == 0]) for rows in parts]
    *hdms, hdm = fit_hdms(X, y, parts, scalers, recipe.hdm, seed)
    errors = np.concatenate(
        [each.errors(X[rows][y[rows] == 0])[:, 0] for each, (_, rows) in zip(hdms, splits, strict=True)]
    )
    classifier, threshold = None, 1.0
    if examples.faults:
        selection = select_classifier(X, y, splits, seed=seed, choices=recipe.classifier, progress=progress)
        classifier, threshold = selection.classifier, selection.winner.threshold
    return Fusion(baseline, hdm, healthy_limit(errors), classifier, threshold).model(
        examples.healthy, examples.faults
    )
