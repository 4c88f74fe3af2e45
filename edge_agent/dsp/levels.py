"""How far an overall level must fall to suggest a stop."""

# Faults can make a machine a few dB quieter. None leaves it a tenth of its power.
QUIET_DROP_DB = 10.0
# Half the speed takes off about 9 dB. This far down, what is left is more likely the neighbours than a shaft.
SILENT_DROP_DB = 25.0


def fall_db(levels: list[float], usual: list[float]) -> float:
    """How far most channels have fallen. One may be a cut cable, and one may barely feel the machine."""
    falls = sorted(before - now for now, before in zip(levels, usual, strict=True))
    return falls[(len(falls) - 1) // 2] if falls else 0.0
