"""The page and its HTTP API, and the client that the commands use."""

from edge_agent.web.server import WebServer, serve

__all__ = ["WebServer", "serve"]
