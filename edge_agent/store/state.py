"""Alarm state, the outbox, the journal of events, and which files have been scored."""

import fcntl
import hashlib
import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from edge_agent.errors import StethosError
from edge_agent.monitor.events import Event
from edge_agent.store.database import Database

JOURNAL_EVENTS_PER_ALARM = 100
MAX_UNSAVED_JOURNAL = 10_000

SCHEMA = """
CREATE TABLE notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
CREATE TABLE machines (name TEXT PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE outbox (place INTEGER PRIMARY KEY, id TEXT UNIQUE NOT NULL, event TEXT NOT NULL);
CREATE TABLE journal (place INTEGER PRIMARY KEY, machine TEXT, alarm TEXT, episode TEXT, event TEXT NOT NULL);
CREATE INDEX journal_by_alarm ON journal (machine, alarm);
CREATE TABLE labels (machine TEXT, episode TEXT, label TEXT, PRIMARY KEY (machine, episode)) WITHOUT ROWID;
CREATE TABLE files_read (digest BLOB PRIMARY KEY) WITHOUT ROWID
"""
# Whole episodes go, oldest first. The labelled ones stay, since a person has put work into them.
PRUNE_JOURNAL = """
DELETE FROM journal WHERE machine = ?1 AND alarm = ?2
AND episode NOT IN (
    SELECT episode FROM journal WHERE machine = ?1 AND alarm = ?2 ORDER BY place DESC LIMIT ?3
)
AND episode NOT IN (SELECT episode FROM labels WHERE machine = ?1)
"""


class AlreadyRunningError(StethosError):
    pass


class Baselines(msgspec.Struct, frozen=True):
    """Which model a machine uses. A name is that of a model learned live; None is the config's model."""

    current: str | None = None
    earlier: str | None = None
    configured_digest: str | None = None
    learning_s: float | None = None


class MachineRecord(msgspec.Struct, frozen=True):
    pipeline: bytes | None = None
    baselines: Baselines = Baselines()


@dataclass
class _Unsaved:
    notes: dict[str, str | int] = field(default_factory=dict)
    records: dict[str, MachineRecord] = field(default_factory=dict)
    outbox: dict[str, Event] = field(default_factory=dict)
    settled: set[str] = field(default_factory=set)
    journal: deque[Event] = field(default_factory=lambda: deque(maxlen=MAX_UNSAVED_JOURNAL))
    labels: dict[tuple[str, str], str] = field(default_factory=dict)
    files_read: set[bytes] = field(default_factory=set)


class StateStore:
    """Changes gather in memory, and `commit` writes them all or none. Reads see them either way.

    It belongs to one thread, but for `is_read`.
    """

    def __init__(self, state_dir: Path, *, read_only: bool = False) -> None:
        self.database = Database(state_dir / "state.db", SCHEMA, read_only=read_only)
        self.trouble: str | None = None
        self._unsaved = _Unsaved()
        self._notes = dict(self.database.read("SELECT name, value FROM notes"))

    @property
    def changed(self) -> bool:
        return any(vars(self._unsaved).values())

    def note(self, name: str) -> str | int | None:
        return self._notes.get(name)

    def set_note(self, name: str, value: str | int) -> None:
        self._notes[name] = self._unsaved.notes[name] = value

    def records(self) -> dict[str, MachineRecord]:
        rows = self.database.read("SELECT name, record FROM machines")
        saved = {name: msgspec.msgpack.decode(record, type=MachineRecord) for name, record in rows}
        return saved | self._unsaved.records

    def set_record(self, machine: str, record: MachineRecord) -> None:
        self._unsaved.records[machine] = record

    def add_event(self, event: Event, *, to_send: bool) -> None:
        self._unsaved.journal.append(event)
        if to_send:
            self._unsaved.outbox[event.id] = event

    def unsent(self) -> list[Event]:
        """The outbox as it was last committed, oldest first."""
        return _events(self.database.read("SELECT event FROM outbox ORDER BY place"))

    def settle(self, event_ids: Iterable[str]) -> None:
        for event_id in event_ids:
            if not self._unsaved.outbox.pop(event_id, None):
                self._unsaved.settled.add(event_id)

    def journal(self, machine: str) -> list[Event]:
        saved = _events(
            self.database.read("SELECT event FROM journal WHERE machine = ? ORDER BY place", machine)
        )
        return saved + [event for event in self._unsaved.journal if event.machine == machine]

    def labels(self, machine: str) -> dict[str, str]:
        """The label of each episode that has one."""
        saved = dict(self.database.read("SELECT episode, label FROM labels WHERE machine = ?", machine))
        return saved | {key[1]: label for key, label in self._unsaved.labels.items() if key[0] == machine}

    def labelled_episodes(self) -> list[str]:
        """Of all machines, as last committed."""
        return [episode for (episode,) in self.database.read("SELECT episode FROM labels")]

    def set_label(self, machine: str, episode: str, label: str) -> None:
        self._unsaved.labels[machine, episode] = label

    def is_read(self, machine: str, key: str) -> bool:
        digest = _digest(machine, key)
        return digest in self._unsaved.files_read or bool(
            self.database.read("SELECT 1 FROM files_read WHERE digest = ?", digest)
        )

    def mark_read(self, machine: str, key: str) -> None:
        self._unsaved.files_read.add(_digest(machine, key))

    def commit(self) -> None:
        """If the disk refuses, `trouble` says so and the changes wait for the next commit."""
        try:
            with self.database.transaction() as connection:
                _write(connection, self._unsaved)
        except sqlite3.Error as error:
            self.trouble = (
                f"{self.database.path} cannot be written: {error}. Alarms are still sent, "
                "but a restart would forget them. Free some disk space."
            )
        else:
            self._unsaved, self.trouble = _Unsaved(), None


def learned_models(state_dir: Path, machine: str) -> Path:
    """The folder that holds the models named in a machine's `Baselines`."""
    return state_dir / "models" / machine


@contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """Creates the folder and holds it against a second agent. The lock dies with the process."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        # A lock on the folder itself needs no room on the disk.
        folder = os.open(state_dir, os.O_RDONLY)
    except OSError as error:
        raise StethosError(
            f"The state folder {state_dir} cannot be used: {error.strerror}",
            "Check `state_dir` and its owner",
        ) from error
    try:
        _lock(folder, state_dir)
        yield
    finally:
        os.close(folder)


def _lock(folder: int, state_dir: Path) -> None:
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise AlreadyRunningError(
            f"Another agent is already running on {state_dir}",
            "Stop it, or give this one its own `state_dir`",
        ) from None


def _write(connection: sqlite3.Connection, unsaved: _Unsaved) -> None:
    run = connection.executemany
    run("DELETE FROM outbox WHERE id = ?", zip(unsaved.settled))
    run("REPLACE INTO notes VALUES (?, ?)", unsaved.notes.items())
    run(
        "REPLACE INTO machines VALUES (?, ?)",
        ((name, msgspec.msgpack.encode(record)) for name, record in unsaved.records.items()),
    )
    run("REPLACE INTO outbox (id, event) VALUES (?, ?)", ((e.id, _json(e)) for e in unsaved.outbox.values()))
    run("REPLACE INTO labels VALUES (?, ?, ?)", ((*key, label) for key, label in unsaved.labels.items()))
    run(
        "INSERT INTO journal (machine, alarm, episode, event) VALUES (?, ?, ?, ?)",
        ((e.machine, e.alarm.value, e.episode, _json(e)) for e in unsaved.journal),
    )
    run(PRUNE_JOURNAL, {(e.machine, e.alarm.value, JOURNAL_EVENTS_PER_ALARM) for e in unsaved.journal})
    run("INSERT OR IGNORE INTO files_read VALUES (?)", zip(unsaved.files_read))


def _json(event: Event) -> str:
    return msgspec.json.encode(event).decode()


def _events(rows: list[tuple[str]]) -> list[Event]:
    return [msgspec.json.decode(text, type=Event) for (text,) in rows]


def _digest(machine: str, key: str) -> bytes:
    return hashlib.blake2b(os.fsencode(f"{machine}/{key}"), digest_size=12).digest()
