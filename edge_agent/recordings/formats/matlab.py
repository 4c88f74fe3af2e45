"""MATLAB files, as people and the public bearing sets save them."""

import dataclasses
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from edge_agent.errors import StethosError
from edge_agent.isolation import IsolatedProcess
from edge_agent.recordings.columns.columns import Columns
from edge_agent.recordings.columns.sampling import Doubles
from edge_agent.recordings.contents import Contents, Hints, no_samples, samples_per_piece
from edge_agent.recordings.formats.npy import Array, columns_of, upright

MAX_MATLAB_BYTES = 2 * 10**9
READ_WITHIN_S = 300
# SciPy's reader can crash on a damaged file.
READER = IsolatedProcess()
# Not "rate" alone: in the MFPT set that is the shaft's.
RATE_VARIABLE = re.compile(r"fs|sr|f_?samp(le)?|sampl(e|ing)_?(rate|freq(uency)?)(_?hz)?", re.IGNORECASE)
RUN_PREFIX = re.compile(r"^X\d{3}_?")  # CWRU numbers every variable, and channels must match across files


def open_file(path: str, _head: bytes, hints: Hints) -> Contents:
    variables = _load_matlab(path)
    scalars = {name: float(array.item()) for name, array in variables if _is_setting(array)}
    # The largest variable must be readable, or a small one beside it would pass for the recording.
    largest = max((array.size for _, array in variables), default=0)
    arrays = [
        (name, upright(path, array, hints))
        for name, array in variables
        if array.size > 1 and (array.size == largest or (array.squeeze().ndim < 3 and np.isrealobj(array)))
    ]
    if not arrays:
        raise no_samples(path)
    length = len(max(arrays, key=lambda each: _claim(path, each[0], each[1], hints))[1])
    chosen = [(_channel_name(name, hints), array) for name, array in arrays if len(array) == length]
    chosen.sort(key=lambda each: each[0].lower() not in ("", "t", "time"))
    columns = columns_of(path, chosen)
    # The name of a file's only variable says little, and often differs from file to file.
    if (
        len(chosen) == 1
        and not RUN_PREFIX.match(arrays[0][0])
        and (columns[0].name or "").casefold() not in hints.names
    ):
        columns = [column._replace(name=None) for column in columns]

    def read() -> Iterator[Doubles]:
        size = samples_per_piece(len(columns))
        for start in range(0, length, size):
            yield np.hstack([array[start : start + size] for _, array in chosen], dtype=np.float64)

    layout = {"format": "MATLAB", "variables": ", ".join(name for name, _ in chosen if name)}
    if others := [name for name, array in arrays if len(array) != length and name]:
        layout["variables of other lengths left out"] = ", ".join(others)
    rate_hz = next((value for name, value in scalars.items() if RATE_VARIABLE.fullmatch(name)), None)
    if rate_hz is None and (step_s := scalars.get("dt") or scalars.get("Ts")):
        rate_hz = float(f"{1 / step_s:.9g}")
    rpm = next((value for name, value in scalars.items() if name.lower().endswith("rpm")), None)
    columns_read = Columns(path, columns, read, hints._replace(rate_hz=rate_hz or hints.rate_hz))
    return dataclasses.replace(columns_read.contents(layout, rate_hz), rpm=rpm if rpm and rpm < 1e6 else None)


def _is_setting(array: Array) -> bool:
    return array.size == 1 and np.isrealobj(array) and array.item() > 0


def _channel_name(variable: str, hints: Hints) -> str:
    return variable if variable.casefold() in hints.names else RUN_PREFIX.sub("", variable)


def _claim(path: str, name: str, array: Array, hints: Hints) -> tuple[bool, bool, int]:
    """How strongly a variable claims to be the recording. Some CWRU files hold their neighbour's run too."""
    asked_for = _channel_name(name, hints).casefold() in hints.names
    own_run = name.startswith(f"X{Path(path).stem:0>3}")
    return asked_for, own_run, len(array)


def _load_matlab(path: str) -> list[tuple[str, Array]]:
    if Path(path).stat().st_size > MAX_MATLAB_BYTES:
        raise StethosError(f"{path} is larger than 2 GB", "Save it as WAV, which is read in parts")
    try:
        return READER.call(_read_matlab, Path(path).absolute(), timeout_s=READ_WITHIN_S)
    except NotImplementedError as error:
        raise StethosError(
            f"{path} is in MATLAB's format 7.3", "Save it again with save(..., '-v7')"
        ) from error
    except Exception as error:  # a damaged file fails in many ways
        raise StethosError(f"{path} is cut short or damaged", "Save it again from MATLAB") from error


def _read_matlab(path: Path) -> list[tuple[str, Array]]:
    from scipy.io import loadmat  # in the child alone

    with warnings.catch_warnings(action="ignore"):
        return list(_variables("", loadmat(path, appendmat=False, simplify_cells=True)))


def _variables(name: str, value: object) -> Iterator[tuple[str, Array]]:
    """The arrays of numbers in nested structs and cells, each under its innermost name."""
    if isinstance(value, dict):
        title = value.get("Name")  # the Paderborn set lists channels as structs of Name and Data
        for key, inner in value.items():
            if title is None and not key.startswith("__"):
                yield from _variables(key, inner)
            elif key == "Data":
                yield from _variables(title if isinstance(title, str) else "", inner)
    elif isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object):
        for number, inner in enumerate(np.ravel(value) if isinstance(value, np.ndarray) else value, 1):
            yield from _variables(f"{name} {number}", inner)
    elif (array := np.asarray(value)).dtype.kind in "fiuc":
        yield name, array
