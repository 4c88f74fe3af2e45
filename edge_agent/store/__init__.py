"""What the agent keeps on disk: alarm state, the outbox, history, evidence and learned models."""
