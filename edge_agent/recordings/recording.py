"""Opens any recording, and applies the user's options to what the file states."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_agent.asset import MAX_RATE_HZ, Asset, Facts
from edge_agent.errors import StethosError
from edge_agent.recordings.contents import Contents, Hints, no_samples
from edge_agent.recordings.formats import open_contents
from edge_agent.recordings.operation import operation_columns, rpm_in_name
from edge_agent.recordings.picking import pick_channels
from edge_agent.recordings.quantities import other_sensors
from edge_agent.recordings.scaling import channel_scale, scale_per
from edge_agent.recordings.times import day_in_name, has_counter_for_time, time_in_name
from edge_agent.signal import Block, Channel, Context, Floats, Gap, Stream, is_trend

MAX_TIME_S = 1e11  # some three thousand years; any longer would leave the calendar


class Recording:
    """A file that has been understood. It holds no open handle, and may be read many times."""

    def __init__(self, path: str, contents: Contents, asset: Asset) -> None:
        name, rows = Path(path).name, asset.rows
        self.path = path
        self.contents = contents
        self.context = Context(contents.rpm or rpm_in_name(Path(path).stem), contents.load)
        named_s = None if has_counter_for_time(Path(path)) else time_in_name(name)
        self.started_s = named_s or contents.started_s or day_in_name(name)
        self.states_only_its_day = bool(self.started_s and not (named_s or contents.started_s))

        rate_hz = contents.rate_hz or asset.facts.rate if rows else _rate_hz(path, contents, asset.facts.rate)
        is_waveform = not (rows or (rows is None and is_trend(rate_hz)))
        self._operation = operation_columns(path, contents, asset, is_waveform=is_waveform)
        picked = pick_channels(path, contents.signals, asset, [each.at for each in self._operation])
        self._picked = None if picked == list(range(len(contents.signals))) else picked
        signals = [contents.signals[index] for index in picked]
        usual_scale = asset.told.scale if contents.already_scaled else asset.facts.scale
        per = scale_per(signals, asset)
        self.calibrations = [channel_scale(each, asset, usual_scale, per) for each in signals]
        others = other_sensors(contents.signals)
        self.calibrations = [
            each._replace(unit=None, own_unit=None) if at in others else each
            for at, each in zip(picked, self.calibrations, strict=True)
        ]
        scales = [each.scale * each.factor for each in self.calibrations]
        # numpy multiplies by one number ten times as fast as by one for each of a few channels.
        factors = scales if len(set(scales)) > 1 else scales[:1]
        self._scales = None if factors == [1] else np.array(factors, np.float32)
        self.row_s = 1 / rate_hz if rate_hz and is_trend(rate_hz) else 1.0
        sensor_scales = [
            scale * (signal.applied_scale or 1.0)
            for scale, signal, calibration in zip(scales, signals, self.calibrations, strict=True)
            if signal.applied_scale or calibration.is_sensors
        ]
        self.stream = Stream(
            rate_hz=rate_hz if is_waveform else None,
            channels=tuple(
                Channel(signal.number, signal.name, calibration.unit)
                for signal, calibration in zip(signals, self.calibrations, strict=True)
            ),
            full_scale=contents.full_scale and contents.full_scale * max(scales),
            roles=tuple(each.role for each in self._operation),
            tacho_pulses=contents.tacho_pulses or asset.facts.tacho_pulses or 1,
            sensor_scales=tuple(sensor_scales) if len(sensor_scales) == len(signals) else (),
            scale_per=per,
        )

    def read(self, start_s: float) -> Iterator[Block | Gap]:
        """The samples in blocks of bounded size, with a gap at each pause and at the end."""
        run_start_s, in_run = 0.0, 0
        for values, at_s, row_s, is_snapshot in self.contents.pieces():
            row_s = row_s or self.row_s
            rate_hz = self.stream.rate_hz or 1 / row_s
            if at_s is not None:
                if self.stream.rate_hz:
                    at_s = max(at_s, run_start_s + in_run / rate_hz)
                    yield Gap(0 if is_snapshot else round((at_s - run_start_s) * rate_hz) - in_run)
                run_start_s, in_run = at_s, 0
            if start_s + run_start_s + (in_run + len(values)) / rate_hz > MAX_TIME_S:
                raise StethosError(
                    f"{self.path} ends thousands of years ahead",
                    "Check its times, its rate and --every",
                    "Check its times, its rate and `every`",
                )
            time_s = start_s + run_start_s + in_run / rate_hz
            yield Block(
                self.stream,
                self.samples(values),
                time_s,
                self.path,
                row_s,
                self.context,
                self.operation(values),
            )
            in_run += len(values)
        if not in_run:
            raise no_samples(self.path)
        yield Gap()

    def settled(self, asset: Asset) -> Asset:
        """The asset for the recordings that follow, so that one scale fits them all."""
        return asset.with_scale_per(self.stream.scale_per)

    def samples(self, values: NDArray[Any]) -> Floats:
        """The picked channels of the file's `values`, scaled."""
        picked = values if self._picked is None else values[:, self._picked]
        if self._scales is None and picked.dtype == np.float32:
            return np.ascontiguousarray(picked)
        with np.errstate(over="ignore", invalid="ignore"):  # the pipeline judges what is not finite
            samples = np.ascontiguousarray(picked, np.float32)
            if self._scales is not None:
                samples = samples * self._scales
        return samples

    def operation(self, values: NDArray[Any]) -> Floats | None:
        """The columns of the file's `values` that the stream has `roles` for."""
        if not self._operation:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            columns = [values[:, each.at] * each.factor for each in self._operation]
            return np.stack(columns, axis=1).astype(np.float32)


def open_recording(path: str, asset: Asset) -> Recording:
    return Recording(path, open_contents(path, Hints.of(asset)), asset)


def settled_facts(paths: list[str], facts: Facts) -> Facts:
    """The facts for a model of these recordings to remember."""
    asset = Asset.of(facts)
    for path in paths if facts.scale or facts.unit else ():
        with suppress(StethosError):  # whoever reads it says what is wrong
            return open_recording(path, asset).settled(asset).facts
    return facts


def _rate_hz(path: str, contents: Contents, told_hz: float | None) -> float:
    rate_hz = contents.rate_hz or told_hz
    if rate_hz is None:
        vague = ", and its times do not settle it" if "time" in contents.layout else ""
        raise StethosError(
            f"{path} does not state its sample rate{vague}", "Give it with --rate HZ", "Give it with `rate`"
        )
    if not 0 < rate_hz <= MAX_RATE_HZ:
        raise StethosError(
            f"{path} states a rate of {rate_hz:g} Hz, and the limit is {MAX_RATE_HZ:,} Hz",
            "Check the file's header and the unit of its times",
        )
    return rate_hz
