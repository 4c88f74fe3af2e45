"""The HDM paper's other contrast models, on the DCASE baseline's log-Mel frames and sized for two cores.

Each is made from healthy and faulty clips, [frame, band], and then scores a clip: higher is worse.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.peers.autoencoder import BANDS, FRAMES

PATCH_FRAMES = 64
BATCH = 32


def descend(network: nn.Module, loss, steps: int, rate: float = 3e-3) -> None:
    adam = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, rate, total_steps=steps)
    for _ in range(steps):
        adam.zero_grad()
        loss().backward()
        adam.step()
        schedule.step()
    network.eval()


class Peer:
    def __init__(self, healthy: list[np.ndarray], faulty: list[np.ndarray], seed: int) -> None:
        torch.manual_seed(seed)
        self._rng = np.random.default_rng(seed)
        frames = np.concatenate(healthy)
        self._mean, self._spread = frames.mean(axis=0), frames.std(axis=0)
        self.fit(list(map(self._scaled, healthy)), list(map(self._scaled, faulty)))

    def score(self, clip: np.ndarray) -> float:
        with torch.inference_mode():
            return float(self.error(self._scaled(clip)))

    def patches(self, clips: list[Tensor], count: int, frames: int = PATCH_FRAMES) -> Tensor:
        """[patch, frame, band], from random places."""
        chosen = [clips[index] for index in self._rng.integers(len(clips), size=count)]
        return torch.stack([clip[self._rng.integers(len(clip) - frames) :][:frames] for clip in chosen])

    def _scaled(self, clip: np.ndarray) -> Tensor:
        return torch.from_numpy((clip - self._mean) / self._spread).float()


class Contractive(Peer):
    """Rifai et al. (2011): an autoencoder that is penalised by the norm of its encoder's Jacobian."""

    def fit(self, healthy, faulty) -> None:
        self.network = nn.Sequential(
            nn.Linear(BANDS * FRAMES, 64), nn.Sigmoid(), nn.Linear(64, BANDS * FRAMES)
        )
        vectors = torch.cat(list(map(self._stacked, healthy)))

        def loss() -> Tensor:
            batch = vectors[torch.randint(len(vectors), (256,))]
            hidden = self.network[:2](batch)
            jacobian = (hidden * (1 - hidden)).square() @ self.network[0].weight.square().sum(dim=1)
            return ((self.network[2](hidden) - batch).square().sum(dim=1) + 0.1 * jacobian).mean()

        descend(self.network, loss, steps=1500)

    def error(self, clip: Tensor) -> Tensor:
        vectors = self._stacked(clip)
        return (self.network(vectors) - vectors).square().mean()

    def _stacked(self, clip: Tensor) -> Tensor:
        return clip.unfold(0, FRAMES, 1).flatten(1)


class WaveNet(Peer):
    """Gated, dilated, causal convolutions that predict each frame from those before it."""

    WIDTH, DILATIONS = 48, (1, 2, 4, 8, 16)

    def fit(self, healthy, faulty) -> None:
        self.first, self.last = nn.Conv1d(BANDS, self.WIDTH, 1), nn.Conv1d(self.WIDTH, BANDS, 1)
        self.gates = [nn.Conv1d(self.WIDTH, 2 * self.WIDTH, 2, dilation=step) for step in self.DILATIONS]
        self.mixes = [nn.Conv1d(self.WIDTH, 2 * self.WIDTH, 1) for _ in self.DILATIONS]
        layers = nn.ModuleList([self.first, self.last, *self.gates, *self.mixes])
        descend(layers, lambda: self._miss(self.patches(healthy, BATCH // 2)), steps=400)

    def error(self, clip: Tensor) -> Tensor:
        return self._miss(clip[None])

    def _miss(self, patches: Tensor) -> Tensor:
        values, skips = self.first(patches.mT[..., :-1]), 0
        for gate, mix, step in zip(self.gates, self.mixes, self.DILATIONS, strict=True):
            signal, opening = gate(functional.pad(values, (step, 0))).chunk(2, dim=1)
            residual, skip = mix(signal.tanh() * opening.sigmoid()).chunk(2, dim=1)
            values, skips = values + residual, skips + skip
        return (self.last(functional.relu(skips)) - patches.mT[..., 1:]).square().mean()


class Classifying(Peer):
    """Tells healthy patches from altered ones, and from faults if there are any.

    In the challenge these networks learn to tell machines apart. With one machine, alterations stand in.
    """

    ALTERATIONS = (
        lambda patches: patches.roll(3, dims=2),
        lambda patches: patches.roll(-3, dims=2),
        lambda patches: patches.flip(1),
    )

    def fit(self, healthy, faulty) -> None:
        self.network = self.build(classes=len(self.ALTERATIONS) + 2).to(memory_format=torch.channels_last)

        def loss() -> Tensor:
            kinds = [self.patches(healthy, BATCH // 4)]
            kinds += [alter(self.patches(healthy, BATCH // 8)) for alter in self.ALTERATIONS]
            kinds += [self.patches(faulty, BATCH // 4)] if faulty else []
            labels = torch.cat([torch.full((len(kind),), label) for label, kind in enumerate(kinds)])
            return functional.cross_entropy(self.network(torch.cat(kinds)[:, None]), labels)

        descend(self.network, loss, steps=300)

    def error(self, clip: Tensor) -> Tensor:
        patches = clip.unfold(0, PATCH_FRAMES, PATCH_FRAMES // 2).mT[:, None]
        return -self.network(patches).log_softmax(dim=1)[:, 0].mean()


def convolution(inputs: int, outputs: int, kernel=3, stride=1, groups=1, padding=None) -> nn.Sequential:
    padding = kernel // 2 if padding is None else padding
    layer = nn.Conv2d(inputs, outputs, kernel, stride, padding, groups=groups, bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, *body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = nn.Sequential(*body), shortcut or nn.Identity()

    def forward(self, values: Tensor) -> Tensor:
        return self.body(values) + self.shortcut(values)


class ResNet(Classifying):
    def build(self, classes: int) -> nn.Module:
        layers = [convolution(1, 16, 5, stride=2), nn.ReLU()]
        for inputs, outputs in ((16, 16), (16, 32), (32, 64)):
            body = convolution(inputs, outputs, stride=2), nn.ReLU(), convolution(outputs, outputs)
            layers += [Residual(*body, shortcut=convolution(inputs, outputs, 1, stride=2)), nn.ReLU()]
        # Pooled over time only, as it matters which band a sound lies in.
        head = nn.AdaptiveMaxPool2d((1, None)), nn.Flatten(), nn.Linear(64 * BANDS // 16, classes)
        return nn.Sequential(*layers, *head)


class MobileFaceNet(Classifying):
    """Inverted bottlenecks with PReLU, then a global depthwise convolution in place of pooling."""

    def build(self, classes: int) -> nn.Module:
        layers = [convolution(1, 8, stride=2), nn.PReLU()]
        for inputs, outputs in ((8, 16), (16, 32), (32, 64)):
            layers += [
                *self._bottleneck(inputs, outputs, 2),
                Residual(*self._bottleneck(outputs, outputs, 1)),
            ]
        whole = convolution(64, 64, (PATCH_FRAMES // 16, BANDS // 16), groups=64, padding=0)
        return nn.Sequential(*layers, whole, nn.Flatten(), nn.Linear(64, classes))

    def _bottleneck(self, inputs: int, outputs: int, stride: int) -> list[nn.Module]:
        wide = 2 * inputs
        depthwise = convolution(wide, wide, stride=stride, groups=wide)
        return [
            convolution(inputs, wide, 1),
            nn.PReLU(),
            depthwise,
            nn.PReLU(),
            convolution(wide, outputs, 1),
        ]
