"""Roundtrip: virtual fault samples from a few real ones. docs/roundtrip.md describes the method."""

from training.roundtrip.oversampling import Order, Virtual, oversample
from training.roundtrip.sampler import RoundtripSampler
from training.roundtrip.settings import PAPER, Settings

__all__ = ["PAPER", "Order", "RoundtripSampler", "Settings", "Virtual", "oversample"]
