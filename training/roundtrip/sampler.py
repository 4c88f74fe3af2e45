"""Roundtrip as an imbalanced-learn sampler."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from imblearn.over_sampling.base import BaseOverSampler
from numpy.typing import NDArray
from sklearn.utils import check_random_state

from training.roundtrip.oversampling import Order, oversample
from training.roundtrip.settings import DEFAULTS, Settings


class RoundtripSampler(BaseOverSampler):  # type: ignore[misc]
    """Over-samples each minority class with its own Roundtrip generator.

    After Zhang et al., "A roundtrip probability estimation method for mechanical equipment fault detection
    under imbalanced samples". `fit_resample(X, y)` takes X of shape (n_samples, n_features) and returns the
    real rows, unchanged and in order, followed by the virtual ones.

    Parameters
    ----------
    sampling_strategy : float, str, dict or callable, default="auto"
        Which classes to add to and how much, as for `imblearn.over_sampling.SMOTE`.
    random_state : int, RandomState or None, default=None
        Makes the result repeatable. Global random state is neither read nor changed.
    settings : training.roundtrip.Settings or None, default=None
        None for the defaults. `training.roundtrip.PAPER` holds the paper's values.

    Attributes
    ----------
    sampling_strategy_ : dict
        The number of virtual samples for each label.
    virtual_ : dict
        For each label that was added to: its `samples`, the filter's `threshold` and `acceptance_rate`, and
        the `generator`, which has the density and the loss curves.
    """

    _parameter_constraints: ClassVar = {
        **BaseOverSampler._parameter_constraints,
        "settings": [Settings, None],
    }

    def __init__(
        self,
        *,
        sampling_strategy: float | str | Mapping[Any, int] | Callable[..., Mapping[Any, int]] = "auto",
        random_state: int | np.random.RandomState | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__(sampling_strategy=sampling_strategy)
        self.random_state = random_state
        self.settings = settings

    def _fit_resample(self, X: Any, y: NDArray[Any]) -> tuple[Any, NDArray[Any]]:
        is_dense: bool = isinstance(X, np.ndarray)
        real = X if is_dense else X.toarray()
        # For None, scikit-learn would hand out NumPy's global state.
        state = (
            np.random.RandomState() if self.random_state is None else check_random_state(self.random_state)
        )
        order = Order(real, y, self.sampling_strategy_, seed=int(state.randint(2**31 - 1)))
        (self.virtual_,) = oversample([order], self.settings or DEFAULTS)

        added = [virtual.samples for virtual in self.virtual_.values()]
        labels = np.repeat(np.array(list(self.virtual_), y.dtype), [len(samples) for samples in added])
        if real.dtype.kind != "f":
            added = [samples.round() for samples in added]
        resampled = np.concatenate([real, *added], dtype=real.dtype, casting="unsafe")
        return resampled if is_dense else type(X)(resampled), np.concatenate([y, labels])
