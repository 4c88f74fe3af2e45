"""Roundtrip across the folds and classes of one `train`, beside a plain torch loop doing the same sums.

python -m benchmarks.roundtrip_speed
"""

import time
from itertools import pairwise

import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss

from training.roundtrip.adversarial import train_networks
from training.roundtrip.settings import DEFAULTS
from training.roundtrip.stack import HIDDEN, LEAK, one_thread

FITS = 4  # three folds, then all rows
ROWS, WIDTH = 100, 32
REPEATS = 2


def network(outputs: int) -> nn.Module:
    hidden = [
        layer for sizes in pairwise((WIDTH, *HIDDEN)) for layer in (nn.Linear(*sizes), nn.LeakyReLU(LEAK))
    ]
    return nn.Sequential(*hidden, nn.Linear(HIDDEN[-1], outputs))


def plain_loop(samples: np.ndarray) -> None:
    """One model, with the same networks, losses and batch size as ours."""
    data = torch.from_numpy(samples).float()
    g, h, judge_x, judge_z = network(WIDTH), network(WIDTH), network(1), network(1)
    options = {"lr": DEFAULTS.learning_rate, "betas": DEFAULTS.betas}
    translators = torch.optim.Adam([*g.parameters(), *h.parameters()], **options)
    judges = torch.optim.Adam([*judge_x.parameters(), *judge_z.parameters()], **options)
    real, virtual = torch.ones(DEFAULTS.batch_size, 1), torch.zeros(DEFAULTS.batch_size, 1)
    entropy = binary_cross_entropy_with_logits
    for _ in range(DEFAULTS.iterations):
        x = data[torch.randint(len(data), (DEFAULTS.batch_size,))]
        z = torch.randn_like(x)
        made_x, made_z = z + g(z), x + h(x)
        judging = entropy(judge_x(x), real) + entropy(judge_x(made_x.detach()), virtual)
        judging += entropy(judge_z(z), real) + entropy(judge_z(made_z.detach()), virtual)
        descend(judges, judging)
        fooling = entropy(judge_x(made_x), real) + entropy(judge_z(made_z), real)
        cycle = mse_loss(made_x + h(made_x), z) + mse_loss(made_z + g(made_z), x)
        descend(translators, fooling + DEFAULTS.cycle_weight * cycle)


def descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> None:
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def cpu_s(work, *arguments) -> float:
    """The best of the runs, so that neither side pays for imports."""
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        work(*arguments)
        seconds.append(time.process_time() - started)
    return min(seconds)


def report() -> None:
    """Prints the figures as Markdown."""
    rng = np.random.default_rng(0)
    print("| Fault classes | Generators | Plain loop, s | Stacked, s | Times faster |\n|---|---|---|---|---|")
    for classes in (1, 2, 4):
        sets = list(rng.normal(size=(FITS * classes, ROWS, WIDTH)))
        with one_thread():
            plain = sum(cpu_s(plain_loop, samples) for samples in sets)
        ours = cpu_s(train_networks, sets, rng.spawn(len(sets)), DEFAULTS)
        print(f"| {classes} | {len(sets)} | {plain:.1f} | {ours:.2f} | {plain / ours:.1f} |", flush=True)


if __name__ == "__main__":
    report()
