"""Samples to windows, features and physical readings. Arrays only."""
