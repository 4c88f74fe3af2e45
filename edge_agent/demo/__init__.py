"""Simulated machines, watched by the real agent through an embedded broker."""
