"""How hard a signal is struck, again and again."""

import numpy as np

from edge_agent.dsp.cutting import centred
from edge_agent.dsp.envelope import MIN_RATE_HZ
from edge_agent.signal import Floats

MIN_SPAN_S = 0.5
PARTS = 8


def lasting_kurtosis(span: Floats, rate_hz: float) -> list[float] | None:
    """Per channel of (samples, channels), the kurtosis that all but one eighth of the span reach.

    A damaged bearing strikes dozens of times a second. A knock, or a valve's click, fills only one part.
    None if the span is too short or too slow to show impacts.
    """
    if rate_hz < MIN_RATE_HZ or len(span) < MIN_SPAN_S * rate_hz:
        return None
    parts = centred(span[: len(span) // PARTS * PARTS].reshape(PARTS, -1, span.shape[1]))
    squares = np.square(parts, out=parts)
    squares /= np.add.reduce(squares, axis=2, keepdims=True) + np.float32(1e-30)
    kurtoses = squares.shape[2] * np.vecdot(squares, squares)
    lasting: list[float] = np.sort(kurtoses, axis=0)[1].tolist()
    return lasting
