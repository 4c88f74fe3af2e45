"""HDM: a healthy VAE, a VAE for each fault, and the feature filter. docs/hdm.md describes the method."""

from training.hdm.model import Hdm, HdmSettings, Reconstruction, fit_hdms

__all__ = ["Hdm", "HdmSettings", "Reconstruction", "fit_hdms"]
