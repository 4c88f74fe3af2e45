"""A table of features with one labelled example on each row."""

from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from edge_agent.errors import StethosError
from edge_agent.facts import NOT_TOLD, Facts
from edge_agent.signal import Floats, Stream
from edge_agent.sources.recordings.formats import read_head
from edge_agent.sources.recordings.numbers import NUMBER
from edge_agent.sources.recordings.recording import Recording, find_column, hints_of
from edge_agent.sources.recordings.table import Table

MAX_LABELS = 1000
NO_LABEL = {"nan", "na", "n/a", "#n/a", "null", "?", "-"}


@dataclass(frozen=True, slots=True)
class LabelledRows:
    """Every row, with NaN for a missing feature and "" for a missing label."""

    values: Floats
    labels: list[str]
    stream: Stream
    facts: Facts
    times_s: NDArray[np.float64] | None


def read_labelled_rows(
    path: str, label_column: str, facts: Facts, remembered: Facts = NOT_TOLD
) -> LabelledRows:
    table = Table(path, read_head(path), hints_of(facts.over(remembered), rows=True))
    label_at = _find_label(path, table, label_column)
    contents = table.contents()
    places = [column.place - 1 for column in table.numeric]
    signals = zip(contents.signals, table.columns.signal_at, strict=True)
    features = {signal.number: signal.name for signal, at in signals if places[at] != label_at}
    if not features:
        raise StethosError(f"{path} has no columns of numbers beside its labels", "Add the features")
    if not (facts.channel or remembered.channel):
        facts = msgspec.structs.replace(
            facts, channel=tuple(name or number for number, name in features.items())
        )
    recording = Recording(path, contents, facts, remembered, rows=True)
    if any(channel.number not in features for channel in recording.stream.channels):
        raise StethosError(f"the labels of {path} cannot be a feature too", "Leave them out of --channel")

    codes: dict[str, int] = {}

    def code(cell: str) -> float:
        return float(codes.setdefault(cell.strip(), len(codes)))

    rows = np.concatenate(list(table.rows({label_at: code})))
    read = sorted({*places, label_at})
    spellings = [_spell(cell) for cell in codes]
    labels = [spellings[int(each)] for each in rows[:, read.index(label_at)]]
    if len(set(labels)) > MAX_LABELS:
        raise StethosError(
            f"column {label_column} of {path} has more than {MAX_LABELS:,} different values",
            "Give --label the column that names each row's condition",
        )
    numeric = rows[:, [read.index(place) for place in places]]
    clock = table.columns.clock
    times_s = clock.times(numeric) * clock.unit_s + (clock.epoch_s or 0.0) if clock and clock.unit_s else None
    values = recording.samples(numeric[:, table.columns.signal_at])
    return LabelledRows(values, labels, recording.stream, facts.over(remembered), times_s)


def _find_label(path: str, table: Table, label_column: str) -> int:
    names = table.layout.names
    keys: dict[int | str, int] = {at + 1: at for at in range(len(names))}
    keys |= {name.casefold(): at for at, name in enumerate(names) if name}
    at = find_column(keys, int(label_column) if label_column.isdecimal() else label_column)
    if at is None:
        named = [name for name in names if name]
        choice = (
            f", or one of {', '.join(named if len(named) < 20 else [*named[:9], *named[-9:]])}"
            if named
            else ""
        )
        raise StethosError(
            f"{path} has no column {label_column!r}", f"Give --label a number up to {len(names)}{choice}"
        )
    return at


def _spell(cell: str) -> str:
    """One spelling for 1 and 1.0, and none for a missing label."""
    if NUMBER.fullmatch(cell):
        return f"{float(cell.replace(',', '.')):.15g}"
    return "" if cell.lower() in NO_LABEL else cell
