"""The page and its HTTP API, and the client that the commands use."""
