"""Orders the datagrams of a sensor that numbers its lines or packets."""

import re
from collections.abc import Iterable

from edge_agent.sources.streams.ordering import Numbered, Reorderer
from edge_agent.sources.streams.wire_source import WireSource

WAITING_DATAGRAMS = 3
NUMBERED_LINE = re.compile(rb"^ *(\d{1,10})[,; \t]", re.MULTILINE)


class DatagramOrder:
    """`packet_bytes` is None for text. Losses are left for the decoder to count."""

    def __init__(self, settings: WireSource, packet_bytes: int | None) -> None:
        self._settings = settings
        self._packet_bytes = packet_bytes
        self._reorderer: Reorderer[bytes] = Reorderer()

    def sort(self, datagrams: list[bytes], *, may_wait: bool) -> list[bytes]:
        """The end of a burst may not wait, as nothing need follow it."""
        if not self._settings.counter_bits:
            return datagrams
        ordered = [each for datagram in datagrams for each in self._admit(datagram)]
        return [
            each
            for each in (*ordered, *(() if may_wait else self._reorderer.flush()))
            if isinstance(each, bytes)
        ]

    def _admit(self, datagram: bytes) -> Iterable[object]:
        bits = self._settings.counter_bits or 0
        if self._packet_bytes:
            counter = datagram[len(bytes.fromhex(self._settings.sync or "")) :][: bits // 8]
            first, length = (
                int.from_bytes(counter, self._settings.byte_order),
                len(datagram) // self._packet_bytes,
            )
        elif counters := NUMBERED_LINE.findall(datagram):
            first, length = int(counters[0]), len(counters)
        else:
            return [datagram]
        # The counter wraps, so it stands for the nearest position that ends in it.
        due, half = self._reorderer.due or 0, 2 ** (bits - 1)
        position = due + (first - due + half) % (2 * half) - half
        return self._reorderer.admit(Numbered(datagram, position, length), WAITING_DATAGRAMS)
