"""Many small networks of one shape, run as one.

A network of 20 units costs torch far more in overhead than in arithmetic, so a stack of them is nearly as
quick as one. Activations are laid out [network, unit, sample]. No operation mixes two networks.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.optim.adam import adam

HIDDEN = (20, 20, 20)
LEAK = 0.2

Layer = tuple[Tensor, Tensor]  # weights [network, out, in] and biases [network, out, 1]


def stack_layers(sizes: Sequence[Sequence[int]], rngs: Sequence[np.random.Generator]) -> list[Layer]:
    """Fresh layers for one network per entry of `sizes`. Narrower networks are padded with zeros."""
    layers = []
    for depth, (inputs, outputs) in enumerate(pairwise(np.max(sizes, axis=0))):
        weights = np.zeros((len(sizes), outputs, inputs), np.float32)
        for own, size, rng in zip(weights, sizes, rngs, strict=True):
            fan_in, fan_out = size[depth : depth + 2]
            own[:fan_out, :fan_in] = rng.uniform(-1, 1, (fan_out, fan_in)) / np.sqrt(fan_in)
        layers.append((torch.from_numpy(weights), torch.zeros(len(sizes), outputs, 1)))
    return layers


def stack_norms(layers: Sequence[Layer]) -> list[Layer]:
    """A fresh batch-norm gain and shift for each hidden layer."""
    return [(torch.ones_like(bias), torch.zeros_like(bias)) for _, bias in layers[:-1]]


def dense(layer: Layer, values: Tensor) -> Tensor:
    weights, bias = layer
    return torch.baddbmm(bias, weights, values)


def batch_norm(norm: Layer, values: Tensor, count: int) -> Tensor:
    """Normalises each unit by its mean and variance over the first `count` samples."""
    gain, shift = norm
    variance, mean = torch.var_mean(values[..., :count], dim=2, keepdim=True, correction=0)
    return torch.addcmul(shift, gain, (values - mean) * torch.rsqrt(variance + 1e-5))


def perceptron(layers: Sequence[Layer], values: Tensor, *, residual: bool = False) -> Tensor:
    hidden = values
    for layer in layers[:-1]:
        hidden = functional.leaky_relu(dense(layer, hidden), LEAK)
    return dense(layers[-1], hidden) + values if residual else dense(layers[-1], hidden)


class Adam:
    """Torch's fused Adam, without `torch.optim.Adam`, whose first use spends seconds importing a compiler."""

    def __init__(self, layers: Sequence[Layer], betas: tuple[float, float]) -> None:
        self._betas = betas
        self._parameters = [tensor.requires_grad_() for layer in layers for tensor in layer]
        self._means = [torch.zeros_like(tensor) for tensor in self._parameters]
        self._squares = [torch.zeros_like(tensor) for tensor in self._parameters]
        self._steps = [torch.zeros(()) for _ in self._parameters]

    def descend(self, loss: Tensor, learning_rate: float) -> None:
        """One step down `loss`, for this optimiser's layers alone."""
        gradients = list(torch.autograd.grad(loss, self._parameters))
        with torch.no_grad():
            adam(
                self._parameters,
                gradients,
                self._means,
                self._squares,
                [],
                self._steps,
                fused=True,
                amsgrad=False,
                beta1=self._betas[0],
                beta2=self._betas[1],
                lr=learning_rate,
                weight_decay=0.0,
                eps=1e-5,
                maximize=False,
            )


@contextmanager
def one_thread() -> Iterator[None]:
    """Threads only wait for each other on tensors this small, and on a busy PC they wait long."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
