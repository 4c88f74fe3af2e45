"""Sensors, streams and folders, turned into blocks of samples as they happen."""
