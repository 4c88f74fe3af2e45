"""Scores and velocities over time, thinned with age.

Each reading is summed into one interval of each of several lengths. A machine keeps a fixed number of
intervals of each length, so the file stops growing, and longer intervals reach further back.
"""

import math
import sqlite3
import threading
from dataclasses import dataclass
from pathlib import Path

import msgspec

from edge_agent.store.database import Database, Schema

FORMAT_VERSION = 1
STEPS_S = (10, 120, 1800, 21_600)
MAX_POINTS_PER_STEP = 2000
# A row of up to 60 bytes, on pages that may be half empty.
BYTES_PER_POINT = 120
CROWDED_POINTS = 100
LATEST_TIME_S = 10**10
MAX_UNSAVED_POINTS = 100_000

TABLES = """
CREATE TABLE machines (id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL);
CREATE TABLE points (
    machine INTEGER, step_s INTEGER, time_s INTEGER,
    scores INTEGER, score_sum REAL, score_peak REAL,
    velocities INTEGER, velocity_sum REAL, velocity_peak REAL,
    PRIMARY KEY (machine, step_s, time_s)
) WITHOUT ROWID
"""
ADD = """
INSERT INTO points VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
    scores = scores + excluded.scores,
    score_sum = score_sum + excluded.score_sum,
    score_peak = max(score_peak, excluded.score_peak),
    velocities = velocities + excluded.velocities,
    velocity_sum = velocity_sum + excluded.velocity_sum,
    velocity_peak = max(velocity_peak, excluded.velocity_peak)
"""
THIN = """
DELETE FROM points WHERE machine = ?1 AND step_s = ?2 AND time_s <= (
    SELECT time_s FROM points WHERE machine = ?1 AND step_s = ?2 ORDER BY time_s DESC LIMIT 1 OFFSET ?3
)
"""
READ = """
SELECT scores + velocities, time_s, step_s, score_sum / scores, iif(scores, score_peak, NULL),
    velocity_sum / velocities, iif(velocities, velocity_peak, NULL)
FROM points WHERE machine = (SELECT id FROM machines WHERE name = ?) AND step_s = ? ORDER BY time_s
"""


class Point(msgspec.Struct, frozen=True):
    """The mean and the peak of the readings in the `step_s` seconds from `time_s`."""

    time_s: int
    step_s: int
    score: float | None
    score_peak: float | None
    velocity_mm_s: float | None
    velocity_peak_mm_s: float | None


@dataclass(slots=True)
class Tally:
    count: int = 0
    total: float = 0.0
    peak: float = -math.inf

    def add(self, value: float | None) -> None:
        if value is not None and math.isfinite(value):
            self.count += 1
            self.total += value
            self.peak = max(self.peak, value)


Interval = tuple[int, Tally, Tally]


class History:
    """`add` never touches the disk. The other methods do, and belong on another thread.

    It is `crowded`, and should be saved early, when a backlog of files is scored faster than real time.
    """

    def __init__(self, state_dir: Path, quota_bytes: float) -> None:
        self.quota_bytes = quota_bytes
        self.database = Database(state_dir / "history.db", Schema(FORMAT_VERSION, TABLES), self._refill)
        self.crowded = False
        self._unsaved: dict[str, list[Interval]] = {}
        self._unsaved_count = 0
        self._lock = threading.Lock()

    def add(self, machine: str, time_s: float, score: float | None, velocity_mm_s: float | None) -> None:
        if score is None and velocity_mm_s is None:
            return
        start_s = int(time_s // STEPS_S[0]) * STEPS_S[0]
        with self._lock:
            intervals = self._unsaved.setdefault(machine, [])
            if not intervals or intervals[-1][0] != start_s:
                if self._unsaved_count >= MAX_UNSAVED_POINTS:
                    return
                intervals.append((start_s, Tally(), Tally()))
                self._unsaved_count += 1
                self.crowded |= len(intervals) >= CROWDED_POINTS
            _, scores, velocities = intervals[-1]
            scores.add(score)
            velocities.add(velocity_mm_s)

    def save(self, *machines: str) -> None:
        """Writes what was added for these machines, or for all. If the disk refuses, that much is lost."""
        with self._lock:
            taken = {
                name: self._unsaved.pop(name)
                for name in machines or [*self._unsaved]
                if name in self._unsaved
            }
            self._unsaved_count -= sum(map(len, taken.values()))
            self.crowded &= bool(machines)
        if taken or self.database.needs_rebuilding:
            self.database.write(lambda connection: self._write(connection, taken))

    def read(self, machine: str, span_s: float | None = None) -> list[Point]:
        """The finest saved points that are left for each time, oldest first."""
        points: list[Point] = []
        covered = 0
        for step_s in STEPS_S:
            rows = [row for row in self.database.read(READ, machine, step_s) if _is_sound(row)]
            if (readings := sum(row[0] for row in rows)) > covered:
                points, covered = _joined([Point(*row[1:]) for row in rows], points, step_s), readings
        if points and span_s is not None:
            return [point for point in points if point.time_s + point.step_s > points[-1].time_s - span_s]
        return points

    def _write(self, connection: sqlite3.Connection, taken: dict[str, list[Interval]]) -> None:
        connection.executemany("INSERT OR IGNORE INTO machines (name) VALUES (?)", zip(taken))
        ids = dict(connection.execute("SELECT name, id FROM machines"))
        if not ids.keys() >= taken.keys():
            raise sqlite3.DatabaseError("a machine's name is missing from its index")
        for name, intervals in taken.items():
            affordable = int(self.quota_bytes / (BYTES_PER_POINT * len(STEPS_S) * len(ids)))
            _write(connection, ids[name], intervals, keep=min(affordable, MAX_POINTS_PER_STEP))

    def _refill(self, connection: sqlite3.Connection) -> None:
        for table, width in (("machines", 2), ("points", 9)):
            rows = (
                row for row in self.database.salvage(table) if len(row) == width and isinstance(row[0], int)
            )
            connection.executemany(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * width)})", rows)
        # A machine whose name was lost must not hand its points to the next new one.
        connection.execute("DELETE FROM points WHERE machine NOT IN (SELECT id FROM machines)")


def _is_sound(row: tuple[object, ...]) -> bool:
    """Points have no checksum, so damage may leave anything in one."""
    count, time_s, _, *values = row
    dated = isinstance(count, int) and isinstance(time_s, int) and 0 <= time_s < LATEST_TIME_S
    return dated and all(each is None or (isinstance(each, float) and math.isfinite(each)) for each in values)


def _write(connection: sqlite3.Connection, machine: int, intervals: list[Interval], keep: int) -> None:
    for step_s in STEPS_S:
        rows = (
            (machine, step_s, start_s - start_s % step_s, s.count, s.total, s.peak, v.count, v.total, v.peak)
            for start_s, s, v in intervals
        )
        connection.executemany(ADD, rows)
        connection.execute(THIN, (machine, step_s, keep))


def _joined(coarser: list[Point], finer: list[Point], step_s: int) -> list[Point]:
    """The coarser points that reach further back, then the finer ones, with neither a hole nor an overlap."""
    if not finer:
        return coarser
    seam_s = math.ceil(finer[0].time_s / step_s) * step_s
    return [each for each in coarser if each.time_s < seam_s] + [
        each for each in finer if each.time_s >= seam_s
    ]
