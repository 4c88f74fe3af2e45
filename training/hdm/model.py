"""The VAEs of one model, on one shared scaler, and the paper's reconstruction score and feature filter."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from edge_agent.model.graph import Graph
from training.classifiers.classifier import Scaler
from training.hdm.vae import Vae, add_vaes, fit_vaes
from training.roundtrip.arrays import Floats, Ints

HEALTHY_QUANTILE = 0.9


class HdmSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    hidden: Annotated[int, Meta(ge=1, le=512)] = 32
    latent: Annotated[int, Meta(ge=1, le=128)] = 4
    iterations: Annotated[int, Meta(ge=1, le=100_000)] = 300
    # The feature filter keeps at least this share of a fault's windows. 1 turns it off.
    min_kept_share: Annotated[float, Meta(gt=0, le=1)] = 0.5


@dataclass(frozen=True)
class Hdm:
    scaler: Scaler
    vaes: list[Vae]  # the healthy one, then one for each fault
    kept: NDArray[np.bool_]  # which training rows passed the feature filter

    def errors(self, X: Floats) -> Floats:
        """[row, vae]: the squared error of each reconstruction."""
        scaled = self.scaler.apply(X)
        return np.stack(
            [np.square(vae.reconstruct(scaled) - scaled).sum(axis=1) for vae in self.vaes], axis=1
        )

    def add_to(self, graph: Graph) -> tuple[str, str]:
        """Writes `errors`, and the energy of the scaled rows, [row, 1]."""
        scaled = self.scaler.add_to(graph, graph.features)
        misses = graph.op("Sub", add_vaes(graph, self.vaes, scaled), scaled)
        errors = graph.op("Transpose", graph.op("ReduceSumSquare", misses, [2], keepdims=0))
        return errors, graph.op("ReduceSumSquare", scaled, [1])


def fit_hdms(
    X: Floats, y: Ints, parts: Sequence[Ints], scalers: Sequence[Scaler], settings: HdmSettings, seed: int
) -> list[Hdm]:
    """One for each array of row numbers, from those rows alone. No fault row bears on a healthy VAE."""
    faults = range(1, y.max() + 1)

    def fit(sets: dict[tuple[int, int], Floats]) -> dict[tuple[int, int], Vae]:
        rngs = [np.random.default_rng([seed, *key]) for key in sets]
        shape = {"hidden": settings.hidden, "latent": settings.latent, "iterations": settings.iterations}
        return dict(zip(sets, fit_vaes(list(sets.values()), rngs, **shape), strict=True))

    data = [(scaler.apply(X[rows]), y[rows]) for scaler, rows in zip(scalers, parts, strict=True)]
    vaes = fit({(part, 0): rows[labels == 0] for part, (rows, labels) in enumerate(data)})
    kept = [_filter(vaes[part, 0], *own, settings.min_kept_share) for part, own in enumerate(data)]
    vaes |= fit(
        {
            (part, fault): rows[kept[part] & (labels == fault)]
            for part, (rows, labels) in enumerate(data)
            for fault in faults
        }
    )
    return [
        Hdm(scaler, [vaes[part, label] for label in (0, *faults)], kept[part])
        for part, scaler in enumerate(scalers)
    ]


def _filter(healthy: Vae, rows: Floats, y: Ints, min_kept_share: float) -> NDArray[np.bool_]:
    """Drops fault rows whose latent distance and error both look healthy, the healthiest first."""
    latents = healthy.encode(rows)
    signs = np.stack(
        [
            np.linalg.norm(latents - latents[y == 0].mean(axis=0), axis=1),
            np.linalg.norm(healthy.reconstruct(rows) - rows, axis=1),
        ]
    )
    oddness = (signs / (np.quantile(signs[:, y == 0], HEALTHY_QUANTILE, axis=1)[:, None] + 1e-6)).max(axis=0)
    kept = y == 0
    for fault in range(1, y.max() + 1):
        own = y == fault
        least = np.quantile(oddness[own], 1 - min_kept_share, method="lower")
        kept |= own & (oddness >= min(least, 1.0))
    return kept
