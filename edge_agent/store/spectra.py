"""`spectra.db`: each machine's latest capture, and the rows of its waterfall, thinned with age."""

import sqlite3
import threading
from functools import partial
from pathlib import Path

import msgspec

from edge_agent.dsp.fine_spectrum import cells_hz
from edge_agent.dsp.true_spectrum import highest_in_cells
from edge_agent.pipeline.capture import Capture, compressed, decompressed, packed_db, unpacked_db
from edge_agent.store.database import KEPT_JOURNAL_BYTES, Database, Schema
from edge_agent.store.pending_capture import PendingCapture

FORMAT_VERSION = 1
KEEP_SPECTRA = "keep spectra"
# A machine keeps its last row in each interval of these lengths. The latest capture has the step 0.
STEPS_S = (300, 10_800, 86_400)
MOST_ROWS_PER_STEP = 120
# The unused end of a row's last page.
ROW_OVERHEAD_BYTES = 4096
MOST_UNSAVED_BYTES = 16_000_000

TABLES = """
CREATE TABLE spectra (
    machine TEXT, step_s INTEGER, slot INTEGER, time_s REAL, packed BLOB, UNIQUE (machine, step_s, slot)
)
"""
PUT = "REPLACE INTO spectra VALUES (?, ?, ?, ?, ?)"
THIN = """
DELETE FROM spectra WHERE rowid IN (
    SELECT rowid FROM spectra WHERE machine = ? AND step_s = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?
)
"""
DROP_OLDEST = "DELETE FROM spectra WHERE rowid = (SELECT min(rowid) FROM spectra)"
USED_BYTES = """
SELECT (page_count - freelist_count) * page_size
FROM pragma_page_count, pragma_freelist_count, pragma_page_size
"""
READ_LATEST = "SELECT packed FROM spectra WHERE machine = ? AND step_s = 0"
READ_ROWS = "SELECT packed FROM spectra WHERE machine = ? AND step_s > 0 GROUP BY time_s ORDER BY time_s"


class _Row(msgspec.Struct):
    time_s: float
    rpm: float | None
    levels: dict[int, bytes]  # by channel


class Waterfall(msgspec.Struct, frozen=True):
    """One row of `levels_db` for each of `times_s`, oldest first. Levels are those of a `Spectrum`."""

    times_s: list[float]
    rpms: list[float | None]
    frequencies_hz: list[float]
    levels_db: list[list[float]]


class SpectraStore:
    """`add` never touches the disk. The other methods do, and belong on another thread."""

    def __init__(self, state_dir: Path) -> None:
        self.quota_bytes, self.machines = 0.0, 1
        self.database = Database(state_dir / "spectra.db", Schema(FORMAT_VERSION, TABLES), self._refill)
        self._unsaved: dict[tuple[str, float], PendingCapture] = {}
        self._lock = threading.Lock()

    def add(self, machine: str, pending: PendingCapture) -> None:
        """Of a backlog of files that outruns the disk, the newest are kept, a few hours apart."""
        with self._lock:
            self._unsaved[machine, pending.excerpt.time_s // STEPS_S[1]] = pending
            while len(self._unsaved) > 1 and self._unsaved_bytes() > MOST_UNSAVED_BYTES:
                del self._unsaved[next(iter(self._unsaved))]

    def save(self) -> None:
        """If the disk refuses, what was added is lost."""
        with self._lock:
            taken, self._unsaved = self._unsaved, {}
        captures = [
            (machine, each.capture, each.stored) for (machine, _), each in taken.items() if each.capture
        ]
        if captures:
            self.database.write(lambda connection: self._write(connection, captures))

    def latest(self, machine: str) -> Capture | None:
        return next((Capture.from_stored(each) for (each,) in self.database.read(READ_LATEST, machine)), None)

    def waterfall(self, machine: str, channel: int) -> Waterfall:
        stored = self.database.sound(self.database.read(READ_ROWS, machine), partial(decompressed, _Row))
        rows = [each for each in stored if channel in each.levels]
        levels_db = [unpacked_db(each.levels[channel]).astype(float).round(1).tolist() for each in rows]
        return Waterfall(
            [each.time_s for each in rows],
            [each.rpm for each in rows],
            cells_hz()[: max(map(len, levels_db), default=0)].round(2).tolist(),
            levels_db,
        )

    def _unsaved_bytes(self) -> int:
        return sum(each.size_bytes for each in self._unsaved.values())

    def _write(self, connection: sqlite3.Connection, captures: list[tuple[str, Capture, bytes]]) -> None:
        # The journal stays on the disk too.
        file_bytes = self.quota_bytes - KEPT_JOURNAL_BYTES
        for machine, capture, latest in captures:
            connection.execute(PUT, (machine, 0, 0, capture.time_s, latest))
            if capture.running:
                row = _stored_row(capture)
                step_bytes = (file_bytes / self.machines - len(latest) - ROW_OVERHEAD_BYTES) / len(STEPS_S)
                keep = min(max(int(step_bytes / (len(row) + ROW_OVERHEAD_BYTES)), 0), MOST_ROWS_PER_STEP)
                for step_s in STEPS_S:
                    connection.execute(PUT, (machine, step_s, capture.time_s // step_s, capture.time_s, row))
                    connection.execute(THIN, (machine, step_s, keep))
        # Machines that are gone, and a quota that was lowered, leave more than the shares allow.
        while connection.execute(USED_BYTES).fetchone()[0] > file_bytes:
            if not connection.execute(DROP_OLDEST).rowcount:
                break

    def _refill(self, connection: sqlite3.Connection) -> None:
        connection.executemany(PUT, (row for row in self.database.salvage("spectra") if len(row) == 5))


def _stored_row(capture: Capture) -> bytes:
    levels = {
        each.spectra.channel.number: packed_db(highest_in_cells(each.levels_db, capture.step_hz).round(1))
        for each in capture.channels
    }
    return compressed(_Row(capture.time_s, capture.rpm, levels))
