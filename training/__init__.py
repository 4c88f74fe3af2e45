"""The Stethos trainer: labelled recordings in, a model and its report out. Needs the `train` extra."""

from training.roundtrip import RoundtripSampler

__all__ = ["RoundtripSampler"]
