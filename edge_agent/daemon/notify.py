"""Tells systemd how the service is doing."""

import os
import socket
from contextlib import suppress


def notify(*lines: str) -> None:
    """Does nothing outside a service. Never blocks: a report that does not fit is followed by the next."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            abstract = "\0" + address[1:] if address.startswith("@") else address
            manager.sendto("\n".join(lines).encode(errors="replace"), socket.MSG_DONTWAIT, abstract)
