"""A SQLite file that several threads share, and that keeps opening when the disk is full."""

import logging
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from edge_agent.errors import StethosError

FORMAT_VERSION = 1
BUSY_TIMEOUT_S = 0.5
KEPT_JOURNAL_BYTES = 262_144
DAMAGED = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}

log = logging.getLogger(__name__)


class Database:
    """A damaged file is set aside, and `damage` says so. Writes raise sqlite3.Error if the disk refuses.

    It uses the rollback journal, because a write-ahead log cannot even be read on a full disk.
    """

    def __init__(self, path: Path, schema: str, *, read_only: bool = False) -> None:
        self.path = path
        self.damage: str | None = None
        self._schema = schema
        self._lock = threading.Lock()
        try:
            self._open("ro" if read_only else "rwc")
        except sqlite3.Error as error:
            if read_only or error.sqlite_errorcode not in DAMAGED:
                raise StethosError(
                    f"{path} cannot be opened: {error}", "Check its owner and its disk"
                ) from error
            self._set_aside()

    def read(self, query: str, *values: object) -> list[Any]:
        with self._lock:
            return self._connection.execute(query, values).fetchall() if self._has_tables else []

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._lock:
            if not self._has_tables:
                self._create_tables()
            with self._connection:
                yield self._connection

    def close(self) -> None:
        with self._lock:
            self._has_tables = False
            self._connection.close()

    def _open(self, mode: str) -> None:
        address = f"{self.path.absolute().as_uri()}?mode={mode}"
        self._connection = sqlite3.connect(address, BUSY_TIMEOUT_S, check_same_thread=False, uri=True)
        (version,) = self._connection.execute("PRAGMA user_version").fetchone()
        check_version(version, self.path)
        # A journal that keeps its place on the disk is quicker to sync than one that is made anew.
        self._connection.execute("PRAGMA journal_mode = PERSIST")
        self._connection.execute(f"PRAGMA journal_size_limit = {KEPT_JOURNAL_BYTES}")
        self._has_tables = version > 0
        if self._connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            damaged = sqlite3.DatabaseError("it is damaged")
            damaged.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise damaged

    def _set_aside(self) -> None:
        self._connection.close()
        kept = self.path.replace(self.path.with_suffix(".damaged"))
        self.damage = f"{self.path} was damaged, and has been started afresh. The old file is {kept.name}."
        log.error(self.damage)
        self._open("rwc")

    def _create_tables(self) -> None:
        with self._connection:
            self._connection.executescript(
                f"PRAGMA auto_vacuum = FULL; BEGIN; {self._schema}; PRAGMA user_version = {FORMAT_VERSION}"
            )
        self._has_tables = True


def check_version(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise StethosError(
            f"{path} has format {version}, and this Stethos reads up to {FORMAT_VERSION}",
            "Upgrade Stethos, or use another `state_dir`",
        )
