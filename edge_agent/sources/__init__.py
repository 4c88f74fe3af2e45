"""Live sensors, as blocks in one inbox."""
