"""Scores and readings to alarm events. No I/O and no clock."""
