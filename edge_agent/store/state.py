"""Alarm state, the outbox, the journal of events, and which files have been scored."""

import hashlib
import os
import sqlite3
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from edge_agent.monitor.events import Event
from edge_agent.store.database import Database, Schema
from edge_agent.store.records import MachineRecord, from_version_1, sealed, unsealed

FORMAT_VERSION = 2
JOURNAL_EVENTS_PER_ALARM = 100
MAX_UNSAVED_JOURNAL = 10_000

TABLES = """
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


ADD_TO_JOURNAL = "INSERT OR IGNORE INTO journal VALUES (?, ?, ?, ?, ?)"
ADD_FILE_READ = "INSERT OR IGNORE INTO files_read VALUES (?)"

T = TypeVar("T")


class _Receipt(msgspec.Struct):
    """Kept in a file of its own, so that what the database loses can be counted."""

    format_version: int = FORMAT_VERSION
    unsent: list[str] = []
    events_lost: int = 0


@dataclass
class _Unsaved:
    notes: set[str] = field(default_factory=set)
    records: set[str] = field(default_factory=set)
    labels: set[tuple[str, str]] = field(default_factory=set)
    outbox: dict[str, None] = field(default_factory=dict)
    journal: deque[Event] = field(default_factory=lambda: deque(maxlen=MAX_UNSAVED_JOURNAL))
    files_read: set[bytes] = field(default_factory=set)


class StateStore:
    """Changes gather in memory, and `commit` writes them all or none. Reads see them either way.

    All but the journal and the files read is also held in memory, so damage while the agent runs loses none
    of it. The store belongs to one thread, but for `is_read`.
    """

    def __init__(self, state_dir: Path, *, read_only: bool = False) -> None:
        self.database = Database(
            state_dir / "state.db", Schema(FORMAT_VERSION, TABLES), self._refill, read_only=read_only
        )
        self.trouble: str | None = None
        self._receipt_path = state_dir / "unsent.json"
        self._events_lost_at_start = 0
        if not read_only:
            self.database.verify()
            deque(self._sound_rows("journal", _journal_row), maxlen=0)
        self._notes = dict(self._sound_rows("notes", _note))
        self._records = dict(self._sound_rows("machines", self._record))
        self._labels = dict(self._sound_rows("labels", _label))
        self._outbox = dict(each for _, each in sorted(self._sound_rows("outbox", self._unsent)))
        self._unsaved = self._everything() if self.database.version != FORMAT_VERSION else _Unsaved()
        if not read_only:
            self._check_against_receipt()

    @property
    def changed(self) -> bool:
        return any(vars(self._unsaved).values()) or self.database.needs_rebuilding

    @property
    def damage(self) -> str | None:
        lost = self._events_lost_at_start
        return self.database.damage and self.database.damage + f" {lost:,} unsent event(s) were lost." * bool(
            lost
        )

    @property
    def events_lost(self) -> int:
        return int(self._notes.get("events_lost", 0))

    def note(self, name: str) -> str | int | None:
        return self._notes.get(name)

    def set_note(self, name: str, value: str | int) -> None:
        self._notes[name] = value
        self._unsaved.notes.add(name)

    def records(self) -> dict[str, MachineRecord]:
        return dict(self._records)

    def set_record(self, machine: str, record: MachineRecord) -> None:
        self._records[machine] = record
        self._unsaved.records.add(machine)

    def add_event(self, event: Event, *, to_send: bool) -> None:
        self._unsaved.journal.append(event)
        if to_send:
            self._outbox[event.id], self._unsaved.outbox[event.id] = msgspec.json.encode(event), None

    def unsent(self) -> list[Event]:
        """Oldest first."""
        return [msgspec.json.decode(each, type=Event) for each in self._outbox.values()]

    def settle(self, delivered: list[str], lost: list[str]) -> None:
        for event_id in (*delivered, *lost):
            self._outbox.pop(event_id, None)
            self._unsaved.outbox[event_id] = None
        if lost:
            self.set_note("events_lost", self.events_lost + len(lost))

    def journal(self, machine: str) -> list[Event]:
        rows = self.database.read("SELECT * FROM journal WHERE machine = ? ORDER BY place", machine)
        saved = [event for _, event in self._sound(rows, _journal_row)]
        return saved + [event for event in self._unsaved.journal if event.machine == machine]

    def labels(self, machine: str) -> dict[str, str]:
        """The label of each episode that has one."""
        return {episode: label for (name, episode), label in self._labels.items() if name == machine}

    def labelled_episodes(self) -> list[str]:
        return [episode for _, episode in self._labels]

    def set_label(self, machine: str, episode: str, label: str) -> None:
        self._labels[machine, episode] = label
        self._unsaved.labels.add((machine, episode))

    def is_read(self, machine: str, key: str) -> bool:
        digest = _digest(machine, key)
        return digest in self._unsaved.files_read or bool(
            self.database.read("SELECT 1 FROM files_read WHERE digest = ?", digest)
        )

    def mark_read(self, machine: str, key: str) -> None:
        self._unsaved.files_read.add(_digest(machine, key))

    def commit(self) -> None:
        """If the disk refuses, `trouble` says so and the changes wait for the next commit."""
        if self.database.version and (self._unsaved.outbox or self._unsaved.notes):
            self._write_receipt()
        try:
            self.database.write(lambda connection: self._write(connection, self._unsaved))
        except (sqlite3.Error, OSError) as error:
            self.trouble = (
                f"{self.database.path} cannot be written: {error}. Alarms are still sent, "
                "but a restart would forget them. Check the disk's free space and permissions."
            )
            return
        self._unsaved, self.trouble = _Unsaved(), None
        if not self._receipt_path.exists():
            self._write_receipt()

    def _write_receipt(self) -> None:
        with suppress(OSError):
            receipt = _Receipt(unsent=list(self._outbox), events_lost=self.events_lost)
            self._receipt_path.write_bytes(msgspec.json.encode(receipt))

    def _check_against_receipt(self) -> None:
        """An unsent event that the outbox has lost may still be in the journal."""
        receipt = _Receipt()
        with suppress(OSError, ValueError, msgspec.MsgspecError):
            receipt = msgspec.json.decode(self._receipt_path.read_bytes(), type=_Receipt)
        if self._receipt_path.exists() and self.database.is_empty:
            self.database.mark_damaged("was empty or missing")
        if not self.database.damage:
            return
        wanted = set(receipt.unsent) - self._outbox.keys()
        journal = (event for _, event in self._sound_rows("journal", _journal_row))
        found = {
            event.id: msgspec.json.encode(event) for event in journal if event.id in wanted
        } | self._outbox
        self._outbox = {each: found[each] for each in (*receipt.unsent, *found) if each in found}
        self._events_lost_at_start = len(wanted - found.keys())
        self.set_note("events_lost", max(self.events_lost, receipt.events_lost) + self._events_lost_at_start)

    def _everything(self) -> _Unsaved:
        return _Unsaved(set(self._notes), set(self._records), set(self._labels), dict.fromkeys(self._outbox))

    def _refill(self, connection: sqlite3.Connection) -> None:
        self._write(connection, self._everything())
        journal = self._sound_rows("journal", _journal_row)
        connection.executemany(ADD_TO_JOURNAL, (_as_journal_row(*each) for each in journal))
        connection.executemany(ADD_FILE_READ, (row[:1] for row in self.database.salvage("files_read")))

    def _write(self, connection: sqlite3.Connection, unsaved: _Unsaved) -> None:
        run, outbox = connection.executemany, self._outbox
        run("DELETE FROM outbox WHERE id = ?", zip(unsaved.outbox))
        run(
            "INSERT INTO outbox (id, event) VALUES (?, ?)",
            ((each, sealed(each, outbox[each])) for each in unsaved.outbox if each in outbox),
        )
        run("REPLACE INTO notes VALUES (?, ?)", ((name, self._notes[name]) for name in unsaved.notes))
        run(
            "REPLACE INTO machines VALUES (?, ?)",
            ((name, sealed(name, msgspec.msgpack.encode(self._records[name]))) for name in unsaved.records),
        )
        run("REPLACE INTO labels VALUES (?, ?, ?)", ((*key, self._labels[key]) for key in unsaved.labels))
        run(ADD_TO_JOURNAL, (_as_journal_row(None, event) for event in unsaved.journal))
        run(PRUNE_JOURNAL, {(e.machine, e.alarm.value, JOURNAL_EVENTS_PER_ALARM) for e in unsaved.journal})
        run(ADD_FILE_READ, zip(unsaved.files_read))

    def _sound_rows(self, table: str, parse: Callable[..., T]) -> Iterator[T]:
        return self._sound(self.database.salvage(table), parse)

    def _sound(self, rows: Iterable[Any], parse: Callable[..., T]) -> Iterator[T]:
        """Damage can leave any number of values in a row, of any type."""
        for row in rows:
            try:
                yield parse(*row)
            except (ValueError, TypeError, LookupError, AttributeError, msgspec.MsgspecError):
                self.database.mark_damaged()

    def _record(self, name: str, stored: bytes) -> tuple[str, MachineRecord]:
        if self.database.version == 1:
            return msgspec.convert(name, str), from_version_1(stored)
        return name, msgspec.msgpack.decode(unsealed(name, stored), type=MachineRecord)

    def _unsent(self, place: int, event_id: str, stored: Any) -> tuple[int, tuple[str, bytes]]:
        encoded = stored.encode() if self.database.version == 1 else unsealed(event_id, stored)
        if msgspec.json.decode(encoded, type=Event).id != event_id:
            raise ValueError("it could never be struck from the outbox")
        return int(place), (event_id, encoded)


def _note(name: str, value: object) -> tuple[str, str | int]:
    kind: Any = str if name == "client_id" else int
    return msgspec.convert(name, str), msgspec.convert(value, kind)


def _label(*row: str) -> tuple[tuple[str, str], str]:
    machine, episode, label = msgspec.convert(row, tuple[str, str, str])
    return (machine, episode), label


def _journal_row(place: int, *columns: str) -> tuple[int, Event]:
    event = msgspec.json.decode(columns[3], type=Event)
    if columns[:3] != (event.machine, event.alarm, event.episode):
        raise ValueError("the row and its event disagree")
    return int(place), event


def _as_journal_row(place: int | None, event: Event) -> tuple[object, ...]:
    return place, event.machine, event.alarm.value, event.episode, msgspec.json.encode(event).decode()


def _digest(machine: str, key: str) -> bytes:
    return hashlib.blake2b(os.fsencode(f"{machine}/{key}"), digest_size=12).digest()
