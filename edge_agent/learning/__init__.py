"""From recordings to features, and from healthy features to a baseline."""
