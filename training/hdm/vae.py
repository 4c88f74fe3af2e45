"""Variational autoencoders of one shape, trained as one stack."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from edge_agent.learning.graph import Graph
from training.roundtrip.arrays import Floats
from training.roundtrip.stack import LEAK, Adam, Layer, one_thread, perceptron, stack_layers

BATCH_SIZE = 32
LEARNING_RATE = 0.01
MAX_LOG_VARIANCE = 4.0


@dataclass(frozen=True)
class Vae:
    """One trained network: two layers each way, as stacks of one. It decodes the posterior mean."""

    encoder: list[Layer]
    decoder: list[Layer]
    losses: Floats  # the negative evidence lower bound at each iteration, per feature

    def encode(self, rows: Floats) -> Floats:
        return _apply(self.encoder, rows)

    def reconstruct(self, rows: Floats) -> Floats:
        return _apply(self.decoder, self.encode(rows))


def fit_vaes(
    sets: Sequence[Floats], rngs: Sequence[np.random.Generator], hidden: int, latent: int, iterations: int
) -> list[Vae]:
    """One for each [row, feature] set, whose noise is about 1. It depends on its own set and `rng` alone."""
    if not sets:
        return []
    width = sets[0].shape[1]
    centres = _stacked([rows.mean(axis=0)[:, None] for rows in sets])
    spreads = _stacked([np.full((1, 1), max(np.sqrt(rows.var(axis=0).mean()), 1.0)) for rows in sets])
    encoder = stack_layers([(width, hidden, 2 * latent)] * len(sets), rngs)
    decoder = stack_layers([(latent, hidden, width)] * len(sets), rngs)
    adam, losses = Adam(encoder + decoder, (0.9, 0.99)), []
    with one_thread():
        for rate in np.linspace(LEARNING_RATE, 0, iterations, endpoint=False).tolist():
            batch = _stacked(
                [
                    rows[rng.integers(len(rows), size=BATCH_SIZE)].T
                    for rows, rng in zip(sets, rngs, strict=True)
                ]
            )
            noise = _stacked([rng.standard_normal((latent, BATCH_SIZE), np.float32) for rng in rngs])
            loss = _loss(encoder, decoder, (batch - centres) / spreads, spreads, noise) / width
            adam.descend(loss.sum(), rate)
            losses.append(loss.detach())
    history = torch.stack(losses).numpy()
    encoder, decoder = _absorb_scaling(encoder, decoder, centres, spreads, latent)
    return [Vae(_own(encoder, at), _own(decoder, at), history[:, at]) for at in range(len(sets))]


def add_vaes(graph: Graph, vaes: Sequence[Vae], rows: str) -> str:
    """Writes all their reconstructions of `rows` at once: [vae, row, feature]."""
    first, to_latent, from_latent, last = (
        (torch.cat([weights for weights, _ in layers]), torch.cat([bias for _, bias in layers]))
        for layers in zip(*(vae.encoder + vae.decoder for vae in vaes), strict=True)
    )
    # Nothing bends the latent, so the layers on its two sides are one.
    middle = (from_latent[0] @ to_latent[0], from_latent[0] @ to_latent[1] + from_latent[1])

    def dense(layer: Layer, values: str) -> str:
        weights, bias = (tensor.mT.numpy() for tensor in layer)
        return graph.op("Add", graph.op("MatMul", values, weights), bias)

    for layer in (first, middle):
        rows = graph.op("LeakyRelu", dense(layer, rows), alpha=LEAK)
    return dense(last, rows)


def _loss(
    encoder: list[Layer], decoder: list[Layer], batch: Tensor, spreads: Tensor, noise: Tensor
) -> Tensor:
    means, log_variances = perceptron(encoder, batch).chunk(2, dim=1)
    log_variances = log_variances.clamp(max=MAX_LOG_VARIANCE)
    deviations = (log_variances / 2).exp()
    errors = (perceptron(decoder, means + deviations * noise) - batch) * spreads
    divergence = (means.square() + deviations.square() - log_variances - 1).sum((1, 2))
    return (errors.square().sum((1, 2)) + divergence) / (2 * BATCH_SIZE)


@torch.no_grad()
def _absorb_scaling(
    encoder: list[Layer], decoder: list[Layer], centres: Tensor, spreads: Tensor, latent: int
) -> tuple[list[Layer], list[Layer]]:
    """Each network trained on its own set, centred and scaled. Afterwards all take the same input."""
    (first, first_bias), (head, head_bias) = encoder
    last, last_bias = decoder[-1]
    return (
        [
            (first / spreads, first_bias - first @ centres / spreads),
            (head[:, :latent], head_bias[:, :latent]),
        ],
        [decoder[0], (last * spreads, last_bias * spreads + centres)],
    )


def _stacked(arrays: list[Floats]) -> Tensor:
    return torch.from_numpy(np.array(arrays, np.float32))


def _own(layers: list[Layer], index: int) -> list[Layer]:
    return [(weights.detach()[index, None], bias.detach()[index, None]) for weights, bias in layers]


def _apply(layers: list[Layer], rows: Floats) -> Floats:
    with one_thread():
        return perceptron(layers, _stacked([rows.T]))[0].T.numpy()
