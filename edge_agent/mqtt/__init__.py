"""The agent's one connection to the broker, which sources and outputs share."""
