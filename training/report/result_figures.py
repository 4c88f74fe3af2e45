"""Figures of the fit: held-out scores, ROC and precision-recall curves, and losses."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.metrics import precision_recall_curve, roc_curve

from edge_agent.monitor.reference import SCORE_LIMIT
from training.report.comparisons import detector_scores
from training.report.drawing import BLUE, GREEN, GREY, ORANGE, RED, as_image, colour, panels
from training.roundtrip.arrays import Floats
from training.trainer import Trained

MAX_POINTS = 1500
SMOOTHING = 15
LOWEST_SCORE = 0.05


@as_image
def held_out_scores(trained: Trained) -> Figure:
    """Each label has a stretch of equal width, however few its windows."""
    labels = list(trained.examples.by_label)
    figure, (axes,) = panels(1, columns=1, height_in=2.8)
    for number in range(len(labels)):
        scores = trained.held_out.scores[trained.examples.y == number]
        scores = np.maximum(scores[:: -(-len(scores) // MAX_POINTS)], LOWEST_SCORE)
        places = number + np.linspace(-0.42, 0.42, len(scores))
        axes.scatter(places, scores, s=18, color=colour(number), alpha=0.7, linewidths=0)
    axes.axhline(SCORE_LIMIT, color=RED, linestyle="--", linewidth=1, label="limit of healthy")
    axes.set(yscale="log", ylabel="Score")
    axes.set_xticks(range(len(labels)), labels, rotation=35 * (len(labels) > 8))
    low, high = axes.get_ylim()
    ticks = LogLocator(subs=(1, 2, 3, 5, 7) if high < 30 * low else (1, 3) if high < 1e4 * low else (1,))
    axes.yaxis.set(
        major_locator=ticks, major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter()
    )
    axes.grid(visible=False, axis="x")
    figure.legend(loc="outside upper right")
    return figure


@as_image
def curves(trained: Trained) -> Figure:
    figure, (roc, precision_recall) = panels(2, columns=2, height_in=3.5)
    faulty = trained.examples.y > 0
    looks = ((BLUE, 3.0, "-"), (ORANGE, 1.8, "--"), (GREEN, 1.4, "-."), (GREY, 1.4, ":"))
    for (name, scores), (tint, width, style) in zip(detector_scores(trained).items(), looks, strict=True):
        false_rates, hit_rates, _ = roc_curve(faulty, scores)
        precisions, recalls, _ = precision_recall_curve(faulty, scores)
        roc.plot(false_rates, hit_rates, color=tint, linewidth=width, linestyle=style, label=name)
        precision_recall.plot(
            recalls, precisions, color=tint, linewidth=width, linestyle=style, drawstyle="steps-post"
        )
    roc.set(title="ROC", xlabel="Healthy windows flagged", ylabel="Fault windows found")
    precision_recall.set(
        title="Precision and recall",
        xlabel="Fault windows found",
        ylabel="Flags that are right",
        ylim=(-0.05, 1.05),
    )
    figure.legend(loc="outside lower center", ncols=4)
    return figure


@as_image
def losses(trained: Trained) -> Figure:
    labels = list(trained.examples.by_label)
    virtual = trained.selection.virtual if trained.selection else {}
    figure, (vaes, *roundtrip) = panels(4 if virtual else 1, columns=4, height_in=2.5)
    for number, vae in enumerate(trained.fusion.hdm.vaes):
        smoothed = _smoothed(vae.losses)
        vaes.plot(smoothed / smoothed[0], color=colour(number), label=labels[number])
    vaes.set(title="VAEs, from 1 at the start", xlabel="Iteration")
    for axes, kind in zip(roundtrip, ("discriminators", "adversarial", "cycle"), strict=False):
        for number, own in virtual.items():
            axes.plot(_smoothed(getattr(own.generator.networks.losses, kind)), color=colour(number))
        axes.set(title=f"Roundtrip: {kind}", xlabel="Iteration")
    figure.legend(loc="outside lower center", ncols=6)
    return figure


def _smoothed(values: Floats) -> Floats:
    return np.asarray(np.median(sliding_window_view(values, min(SMOOTHING, len(values))), axis=1))
