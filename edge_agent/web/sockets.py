"""Where the agent listens: a port for people, and a Unix socket in the state folder for the commands."""

import contextlib
import os
import socket
from collections.abc import Iterator
from pathlib import Path

from edge_agent.config.settings import WebSettings

SOCKET_NAME = "agent.sock"
# The kernel has room for 104 or 108 bytes, by system.
MAX_ADDRESS_BYTES = 100


def open_port(settings: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    return socket.create_server((settings.host, settings.port), family=family)


def why_not_opened(error: OSError) -> str:
    """The failed look-up of a name has a negative number, which `strerror` does not know."""
    return os.strerror(error.errno) if error.errno and error.errno > 0 else "No such address"


def open_command_socket(state_dir: Path) -> socket.socket:
    """For the agent's user and group alone. The caller holds the folder's lock, so an old socket is dead."""
    path = state_dir / SOCKET_NAME
    path.unlink(missing_ok=True)
    with contextlib.ExitStack() as on_failure, command_address(state_dir) as address:
        listener = on_failure.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        path.chmod(0o660)
        listener.listen()
        on_failure.pop_all()
    return listener


@contextlib.contextmanager
def command_address(state_dir: Path) -> Iterator[str]:
    """A path to the command socket that is short enough, however deep the state folder lies."""
    path = state_dir / SOCKET_NAME
    if len(bytes(path)) <= MAX_ADDRESS_BYTES:
        yield str(path)
        return
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)
