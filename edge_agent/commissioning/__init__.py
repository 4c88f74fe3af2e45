"""Setting an agent up: finding sensors, writing and checking a config, and recording."""
