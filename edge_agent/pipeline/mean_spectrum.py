"""The mean spectrum of a whole recording, in constant memory."""

import numpy as np

from edge_agent.dsp.cutting import centred
from edge_agent.dsp.fourier import hann, power, spectrum
from edge_agent.dsp.true_spectrum import true_levels_db
from edge_agent.pipeline.capture import CAPTURE_S
from edge_agent.signal import Floats

# So that a slow signal has bins enough to look at.
FEWEST_PIECE_SAMPLES = 512
# The taper hides the loss of a piece's last few samples.
ALIKE_SHARE = 0.9


class MeanSpectrum:
    """Of pieces that overlap by half. They are shorter than a capture only where the stretches are."""

    def __init__(self) -> None:
        self.pieces = 0
        self._rate_hz, self._length = 1.0, 0
        self._held: list[Floats] = []
        self._has_whole_piece = False
        self._powers = np.zeros((0, 0))

    @property
    def step_hz(self) -> float:
        return self._rate_hz / self._length

    def levels_db(self, column: int) -> Floats:
        """Over an RMS of 1. Each peak stands at the RMS of its tone."""
        return np.asarray(true_levels_db((self._powers[None, column] / self.pieces).astype(np.float32))[0])

    def add(self, span: Floats, rate_hz: float) -> None:
        """(samples, channels), which continue the last span."""
        self._rate_hz, length = rate_hz, max(round(CAPTURE_S * rate_hz), FEWEST_PIECE_SAMPLES)
        self._held.append(span)
        while sum(map(len, self._held)) >= length:
            held = np.concatenate(self._held)
            self._add_piece(held[:length])
            self._held, self._has_whole_piece = [held[length // 2 :]], True

    def end_stretch(self) -> None:
        if self._held and not self._has_whole_piece:
            self._add_piece(np.concatenate(self._held))
        self._held = []

    def _add_piece(self, piece: Floats) -> None:
        """All need the same bins: a piece of nearly that length is fitted, and a longer one begins anew."""
        if len(piece) < ALIKE_SHARE * self._length:
            return
        if ALIKE_SHARE * len(piece) > self._length:
            self.pieces, self._length = 0, len(piece)
            self._powers = np.zeros((piece.shape[1], len(piece) // 2 + 1))
        samples = centred(piece[None, : self._length])[0]
        padded = np.pad(samples, ((0, 0), (0, self._length - samples.shape[1])))
        self._powers += power(spectrum(padded * hann(self._length)))
        self.pieces += 1
