"""What can be set about Roundtrip: our defaults, and the paper's values for comparison."""

import math
from typing import Literal

import msgspec


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """docs/roundtrip.md says why each default departs from the paper."""

    iterations: int = 300
    learning_rate: float = 0.01
    anneal: bool = True  # lower the learning rate steadily, so that the game settles
    betas: tuple[float, float] = (0.5, 0.9)
    cycle_weight: float = 10.0
    batch_size: int = 32
    # The networks see at most this many principal components of normal scores. None: the columns as they are.
    components: int | None = 32
    # G and H add their input to their output, so that training starts from a Gaussian and not from a point.
    residual: bool = True
    # The paper's discriminators, with batch norm and tanh. Otherwise they are built like G and H.
    batch_norm: bool = False
    # How far a virtual sample may lie from the nearest real one of its class. None: any distance.
    threshold: float | Literal["auto"] | None = "auto"
    # Also drop virtual samples that lie among the real ones of other classes.
    avoid_other_classes: bool = True

    def __post_init__(self) -> None:
        for name in ("iterations", "learning_rate", "cycle_weight", "batch_size", "components", "threshold"):
            value = getattr(self, name)
            if value not in (None, "auto") and (isinstance(value, str) or not 0 < value < math.inf):
                raise ValueError(f"{name} must be a positive number, not {value!r}")
        if not all(0 <= beta < 1 for beta in self.betas):
            raise ValueError(f"betas must be at least 0 and below 1, not {self.betas}")


DEFAULTS = Settings()

PAPER = Settings(
    iterations=10_000,
    anneal=False,
    betas=(0.9, 0.999),
    components=None,
    residual=False,
    batch_norm=True,
    threshold=0.4,
    avoid_other_classes=False,
)
