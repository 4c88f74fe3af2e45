"""Units as headers spell them."""

import re
import unicodedata

from edge_agent.signal import Unit

ACCELERATIONS: dict[str, tuple[Unit, float]] = {
    "g": ("g", 1.0),
    "gs": ("g", 1.0),
    "gn": ("g", 1.0),
    "mg": ("g", 1e-3),
    "m/s2": ("m/s2", 1.0),
    "m/s/s": ("m/s2", 1.0),
    "m/sec2": ("m/s2", 1.0),
    "ms-2": ("m/s2", 1.0),
    "ms2": ("m/s2", 1.0),
    "mps2": ("m/s2", 1.0),
    "cm/s2": ("m/s2", 1e-2),
    "mm/s2": ("m/s2", 1e-3),
    "in/s2": ("m/s2", 0.0254),
    "ft/s2": ("m/s2", 0.3048),
}


def plain(unit: str) -> str:
    """One spelling for "m/s²", "M/S^2" and "m / s**2"."""
    folded = unicodedata.normalize("NFKC", unit).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    return re.sub(r"[\s^*·'’]", "", folded).replace("−", "-")


def acceleration(unit: str | None) -> tuple[Unit, float] | None:
    """The unit that Stethos reports for this one, and the factor to it. None for other quantities."""
    return ACCELERATIONS.get(plain(unit)) if unit else None
