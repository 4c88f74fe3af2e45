"""How well scores rank faults and labels name them. A plain install has no scikit-learn."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

# The DCASE challenge's limit: a plant can use only the part of the curve with few false alarms.
PARTIAL_AUC_FALSE_RATE = 0.1


def auc(faulty: Sequence[bool], scores: Sequence[float], max_false_rate: float = 1.0) -> float | None:
    """The area under the ROC curve up to `max_false_rate`, scaled so that chance is 0.5 (McClish, 1989).

    None unless there are both healthy and faulty examples.
    """
    is_fault = np.asarray(faulty, bool)
    if is_fault.all() or not is_fault.any():
        return None
    _, ranks = np.unique(-np.asarray(scores), return_inverse=True)
    false_rates, hit_rates = (
        np.append(0, np.bincount(ranks, side).cumsum() / side.sum()) for side in (~is_fault, is_fault)
    )
    inside = false_rates <= max_false_rate
    area = np.trapezoid(
        np.append(hit_rates[inside], np.interp(max_false_rate, false_rates, hit_rates)),
        np.append(false_rates[inside], max_false_rate),
    )
    chance = max_false_rate**2 / 2
    return float(1 + (area - chance) / (max_false_rate - chance)) / 2


def f1_by_label(truths: Sequence[str], answers: Sequence[str]) -> dict[str, float]:
    """For each label that occurs among the truths."""
    right = Counter(truth for truth, answer in zip(truths, answers, strict=True) if truth == answer)
    given = Counter(answers)
    return {label: 2 * right[label] / (count + given[label]) for label, count in Counter(truths).items()}
