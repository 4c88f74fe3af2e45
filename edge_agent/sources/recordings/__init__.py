"""Recordings as people save them: sound files, arrays and loggers' tables."""

from edge_agent.sources.recordings.finding import find_recordings, is_stray
from edge_agent.sources.recordings.recording import Recording, open_recording
from edge_agent.sources.recordings.timelines import Timeline

__all__ = ["Recording", "Timeline", "find_recordings", "is_stray", "open_recording"]
