"""The agent's settings, and the YAML that holds them."""
