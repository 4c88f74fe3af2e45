"""Opens any recording, and applies the user's options to what the file states."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_agent.errors import StethosError
from edge_agent.facts import MAX_RATE_HZ, NOT_TOLD, Facts
from edge_agent.signal import Block, Channel, Gap, Stream, Unit
from edge_agent.sources.recordings.contents import Contents, Signal
from edge_agent.sources.recordings.dating import time_in_name
from edge_agent.sources.recordings.sound import open_sound
from edge_agent.sources.recordings.table import open_table
from edge_agent.sources.recordings.units import acceleration


class Recording:
    """A file that has been understood. It holds no open handle, and may be read many times."""

    def __init__(self, path: str, contents: Contents, facts: Facts, remembered: Facts, *, rows: bool) -> None:
        self.path = path
        self.layout = contents.layout
        self.rpm = facts.rpm or contents.rpm or remembered.rpm
        self.started_s = time_in_name(Path(path).name) or contents.started_s
        self._pieces = contents.pieces

        self._picked = _pick(path, contents.signals, facts, remembered)
        self._picks_all = self._picked == list(range(len(contents.signals)))
        self.signals = [contents.signals[index] for index in self._picked]
        units, scales = zip(*(_calibrate(signal, facts, remembered) for signal in self.signals), strict=True)
        self._scales = np.array(scales, np.float32) if any(scale != 1 for scale in scales) else None
        self.stream = Stream(
            rate_hz=None if rows else _rate_hz(path, contents, facts.over(remembered)),
            channels=tuple(
                Channel(index + 1, signal.name, unit)
                for index, signal, unit in zip(self._picked, self.signals, units, strict=True)
            ),
            full_scale=contents.full_scale and contents.full_scale * max(scales),
        )

    def read(self, start_s: float) -> Iterator[Block | Gap]:
        """The samples in blocks of bounded size, with a gap at each pause and at the end."""
        rate_hz = self.stream.rate_hz or 1.0
        run_start_s, in_run = 0.0, 0
        for values, at_s in self._pieces():
            if at_s is not None:
                if self.stream.rate_hz:
                    yield Gap(max(round((at_s - run_start_s) * rate_hz) - in_run, 0))
                run_start_s, in_run = at_s, 0
            picked = values if self._picks_all else values[:, self._picked]
            with np.errstate(over="ignore", invalid="ignore"):  # the pipeline judges what is not finite
                samples = np.ascontiguousarray(picked, np.float32)
                if self._scales is not None:
                    samples *= self._scales
            yield Block(self.stream, samples, start_s + run_start_s + in_run / rate_hz, self.path)
            in_run += len(samples)
        if not in_run:
            raise StethosError(f"{self.path} holds no samples", "Record it again, or leave it out")
        yield Gap()


def open_recording(path: str, facts: Facts, *, remembered: Facts = NOT_TOLD, rows: bool = False) -> Recording:
    """Understand a file. `remembered` are a model's facts; `rows` reads a feature table."""
    sound = path.lower().endswith((".wav", ".flac"))
    return Recording(path, open_sound(path) if sound else open_table(path), facts, remembered, rows=rows)


def _rate_hz(path: str, contents: Contents, facts: Facts) -> float:
    rate_hz = contents.rate_hz or facts.rate
    if rate_hz is None:
        raise StethosError(f"{path} does not state its sample rate", "Give it with --rate HZ")
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise StethosError(
            f"{path} states a rate of {rate_hz:g} Hz, and the limit is {MAX_RATE_HZ:,} Hz",
            "Check the file's header and the unit of its times",
        )
    return rate_hz


def _pick(path: str, signals: list[Signal], facts: Facts, remembered: Facts) -> list[int]:
    everything = list(range(len(signals)))
    wanted = facts.channel or remembered.channel
    if not wanted:
        return everything
    found = [find_signal(signals, each) for each in wanted]
    if None not in found:
        return list(dict.fromkeys(index for index in found if index is not None))
    missing = wanted[found.index(None)]
    names = [signal.name for signal in signals if signal.name]
    if not facts.channel and len(signals) == len(wanted) and (isinstance(missing, int) or not names):
        return everything  # the file holds just the channels that the model picked from a wider one
    listed = f" ({', '.join(names[:12])}{', ...' * (len(names) > 12)})" if names else ""
    raise StethosError(
        f"{path} has no channel {missing!r}{'' if facts.channel else ', which the model uses'}",
        f"Give --channel from 1 to {len(signals)}{listed}",
    )


def find_signal(signals: list[Signal], wanted: int | str) -> int | None:
    """The index of a signal, given its number or its name in any case, with or without its unit."""
    if isinstance(wanted, int):
        return wanted - 1 if 1 <= wanted <= len(signals) else None
    names = [(signal.name or "").casefold() for signal in signals]
    return names.index(wanted.casefold()) if wanted.casefold() in names else None


def _calibrate(signal: Signal, facts: Facts, remembered: Facts) -> tuple[Unit | None, float]:
    """A signal's unit, and the factor that brings its values to that unit."""
    if facts.scale and facts.unit:
        return facts.unit, facts.scale
    if stated := acceleration(signal.unit):
        return stated[0], stated[1] * (facts.scale or 1.0)
    if facts.unit and remembered.unit not in (None, facts.unit):
        return facts.unit, 1.0  # the model's scale belongs to the model's unit
    return facts.unit or remembered.unit, facts.scale or remembered.scale or 1.0
