"""The `serial`, `udp` and `command` sources."""

import contextlib
import socket
import threading
import time

import serial

from edge_agent.errors import StethosError
from edge_agent.signal import Gap
from edge_agent.sources.live.child import Child
from edge_agent.sources.live.datagrams import DatagramOrder
from edge_agent.sources.live.pump import START_UP_S, EndOfStream, forward, pump
from edge_agent.sources.live.settings import CommandSource, SerialSource, UdpSource
from edge_agent.sources.live.tap import Outlet
from edge_agent.sources.live.wire import BinaryDecoder, decoder_for

MAX_DATAGRAM_BYTES = 65_535
DATAGRAMS_PER_READ = 512
RECEIVE_BUFFER_BYTES = 4 << 20


def read_serial(settings: SerialSource, outlet: Outlet, stop: threading.Event) -> None:
    name = f"Serial port {settings.port}"
    try:
        port = serial.Serial(settings.port, settings.baud, exclusive=True)
    except (serial.SerialException, ValueError) as error:
        raise StethosError(
            f"{name} cannot be opened: {getattr(error.__context__, 'strerror', None) or error}",
            "See `stethos devices`; the port must be free, and this user in the group `dialout`",
        ) from error
    with port:
        try:
            pump(name, port.fileno(), decoder_for(settings, joins_midway=True), outlet, stop)
        except (EndOfStream, OSError) as error:
            raise StethosError(f"{name} has gone", "Check its cable") from error


def read_udp(settings: UdpSource, outlet: Outlet, stop: threading.Event) -> None:
    name = f"UDP port {settings.port} on {settings.host}"
    decoder = decoder_for(settings)
    order = DatagramOrder(settings, decoder.packet_bytes if isinstance(decoder, BinaryDecoder) else None)

    def receive(_: int) -> bytes:
        datagrams: list[bytes] = []
        with contextlib.suppress(BlockingIOError):
            while len(datagrams) < DATAGRAMS_PER_READ:
                datagrams.append(listener.recv(MAX_DATAGRAM_BYTES, socket.MSG_DONTWAIT))
        if not isinstance(decoder, BinaryDecoder):
            return b"\n".join([*order.sort(datagrams, may_wait=not outlet.interval_s), b""])
        if uneven := [len(each) for each in datagrams if len(each) % decoder.packet_bytes]:
            raise StethosError(
                f"{name} got a datagram of {uneven[0]} bytes, which is no multiple of {decoder.packet_bytes}",
                "Check `format`, `channels` and `packet_samples`",
            )
        return b"".join(order.sort(datagrams, may_wait=not outlet.interval_s))

    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with socket.socket(family, socket.SOCK_DGRAM) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, RECEIVE_BUFFER_BYTES)
        try:
            listener.bind((settings.host, settings.port))
        except OSError as error:
            raise StethosError(
                f"{name} cannot be opened: {error.strerror}",
                "Give a free `port`, and as `host` an address of this computer",
            ) from error
        pump(name, listener.fileno(), decoder, outlet, stop, read=receive)


def read_command(settings: CommandSource, outlet: Outlet, stop: threading.Event) -> None:
    """A command runs for ever, unless the machine sets `every`: then it may print one burst a run."""
    while not stop.is_set():
        started_s = time.monotonic()
        _run_once(settings, outlet, stop)
        stop.wait(started_s + (outlet.interval_s or 0.0) - time.monotonic())


def _run_once(settings: CommandSource, outlet: Outlet, stop: threading.Event) -> None:
    name = f"The command {settings.command[0]}"
    decoder = decoder_for(settings)
    try:
        child = Child(settings.command, settings.directory)
    except OSError as error:
        raise StethosError(
            f"{name} cannot be started: {error.strerror}",
            "Check `directory`, and give `command` as a list: the program, then each argument",
        ) from error
    with child:
        try:
            pump(name, child.output.fileno(), decoder, outlet, stop, start_up_s=START_UP_S)
        except EndOfStream:
            status = child.status()
            if status != 0 or not outlet.interval_s:
                raise StethosError(
                    f"{name} ended with status {status}: {child.last_words() or 'it gave no reason'}",
                    "Try it by hand" if status else "Make it run for ever, or set `every` to repeat it",
                ) from None
            last = decoder.settle() if isinstance(decoder, BinaryDecoder) else decoder.decode(b"\n")
            forward(decoder, last, outlet)
            outlet.gap(Gap())
