"""One machine from blocks to events: the path that replay and the live agent share."""

from edge_agent.pipeline.pipeline import Pipeline, Progress, Reading
from edge_agent.pipeline.spectra import ChannelSpectra

__all__ = ["ChannelSpectra", "Pipeline", "Progress", "Reading"]
