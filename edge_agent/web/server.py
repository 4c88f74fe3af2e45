"""Keeps the page and the command socket open. Neither can stop the monitoring."""

import asyncio
import contextlib
import logging
import socket
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import cast

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from edge_agent.config.settings import WebSettings
from edge_agent.control import Control
from edge_agent.errors import StethosError
from edge_agent.secret_file import read_secret
from edge_agent.web.api import build_app
from edge_agent.web.guard import Guard
from edge_agent.web.sockets import SOCKET_NAME, open_command_socket, open_port, why_not_opened

RETRY_S = 2.0
CLOSE_WITHIN_S = 0.9
MAX_CONNECTIONS = 128

log = logging.getLogger(__name__)

Opened = tuple[socket.socket, ASGIApp]


class WebServer:
    """`url` is the page's address, or None while it is off. A socket that cannot be opened is tried again."""

    def __init__(self, control: Control, settings: WebSettings, state_dir: Path) -> None:
        self.url: str | None = None
        self._settings, self._state_dir = settings, state_dir
        self._app = build_app(control)
        self._guard: Guard | None = None
        self._closing: Future[None] = Future()
        openers = [self._open_commands, self._open_page] if settings.enabled else [self._open_commands]
        self._listeners = [_Listener(opener) for opener in openers]
        self._thread = threading.Thread(target=partial(asyncio.run, self._run()), name="web", daemon=True)
        self._thread.start()

    @property
    def trouble(self) -> str | None:
        return " ".join(filter(None, (listener.trouble for listener in self._listeners))) or None

    def renew_token(self) -> None:
        if self._guard:
            self._guard.token = self._read_token()

    def close(self) -> None:
        if self._closing.done():
            return
        self._closing.set_result(None)
        with contextlib.suppress(OSError):
            (self._state_dir / SOCKET_NAME).unlink()
        self._thread.join(CLOSE_WITHIN_S)

    async def _run(self) -> None:
        closing = asyncio.wrap_future(self._closing)
        await asyncio.gather(*(listener.serve_until(closing) for listener in self._listeners))

    def _open_commands(self) -> Opened:
        try:
            return open_command_socket(self._state_dir), self._app
        except OSError as error:
            raise StethosError(
                f"Commands cannot reach the agent, as {self._state_dir} takes no socket: {error.strerror}",
                "Keep `state_dir` on a local disk with free space",
            ) from error

    def _open_page(self) -> Opened:
        settings, token = self._settings, self._read_token()
        try:
            listener = open_port(settings)
        except OSError as error:
            raise StethosError(
                f"The page cannot use port {settings.port} on {settings.host}: {why_not_opened(error)}",
                "Monitoring goes on. Free the port, or change `web` in the config",
            ) from error
        self.url = _url(listener)
        log.info("The page is at %s", self.url)
        self._guard = Guard(self._app, settings, token)
        return listener, self._guard

    def _read_token(self) -> str | None:
        with StethosError.about("The page is closed"):
            return read_secret(self._settings.token_file).strip() if self._settings.token_file else None


class _Listener:
    """One listening socket."""

    def __init__(self, opener: Callable[[], Opened]) -> None:
        self.trouble: str | None = None
        self._opener = opener
        self._opened = self._try()

    async def serve_until(self, closing: asyncio.Future[None]) -> None:
        while self._opened is None:
            if (await asyncio.wait([closing], timeout=RETRY_S))[0]:
                return
            self._opened = self._try()
        listener, app = self._opened
        await _Uvicorn(app, closing).serve([listener])

    def _try(self) -> Opened | None:
        try:
            opened = self._opener()
        except StethosError as error:
            self.trouble = str(error)
            return None
        self.trouble = None
        return opened


class _TimedProtocol(H11Protocol):
    """uvicorn keeps a silent visitor for ever, and enough of those would use up the sensors' file handles."""

    opened_s = 0.0

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.opened_s = time.monotonic()
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            oldest = min(cast(set[_TimedProtocol], self.connections), key=lambda each: each.opened_s)
            self.connections.remove(oldest)
            oldest.transport.abort()


class _Uvicorn(uvicorn.Server):
    def __init__(self, app: ASGIApp, closing: asyncio.Future[None]) -> None:
        config = uvicorn.Config(
            app,
            http=_TimedProtocol,
            ws="none",
            lifespan="off",
            proxy_headers=False,
            log_config=None,
            # A scanner's malformed requests are warnings, and would fill the journal.
            log_level=logging.ERROR,
            access_log=False,
            backlog=MAX_CONNECTIONS,
        )
        super().__init__(config)
        self._closing = closing

    async def main_loop(self) -> None:
        """Sleeps, where uvicorn's own wakes ten times a second."""
        await self._closing
        # asyncio takes two turns to set up a connection, and leaks one whose server closes meanwhile.
        for server in self.servers:
            server.get_loop().remove_reader(server.sockets[0])
        for _ in range(2):
            await asyncio.sleep(0)
        for connection in list(self.server_state.connections):
            connection.transport.close()


def _url(listener: socket.socket) -> str:
    address, port, *_ = listener.getsockname()
    if address in ("0.0.0.0", "::"):
        address = socket.gethostname()
    return f"http://[{address}]:{port}/" if ":" in address else f"http://{address}:{port}/"
