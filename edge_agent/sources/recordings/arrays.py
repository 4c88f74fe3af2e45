"""NumPy files, and which way round an array lies."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edge_agent.errors import StethosError
from edge_agent.sources.recordings.columns import Columns
from edge_agent.sources.recordings.contents import Contents, Hints, check_width, no_samples, samples_per_piece
from edge_agent.sources.recordings.roles import Column
from edge_agent.sources.recordings.sampling import Doubles
from edge_agent.sources.recordings.units import split_heading

Array = NDArray[Any]


def open_npy(path: str, hints: Hints) -> Contents:
    whole = _map(path)
    if whole.dtype.names and whole.ndim == 1:
        names = [name for name in whole.dtype.names if whole.dtype[name].kind in "fiu"]
        columns = [Column(place, *split_heading(name)) for place, name in enumerate(names, 1)]
    else:
        names = []
        columns = [Column(at + 1) for at in range(upright(path, whole, hints).shape[1])]
    if not columns:
        raise no_samples(path)

    def read() -> Iterator[Doubles]:
        size = samples_per_piece(len(columns))
        for start in range(0, len(whole) if names else len(upright(path, whole, hints)), size):
            fresh = _map(path)  # pages that have been read leave memory with their map
            parts = [fresh[name] for name in names] or [upright(path, fresh, hints)]
            yield np.column_stack([part[start : start + size] for part in parts]).astype(np.float64)

    layout = {"format": f"NumPy array of {'records' if names else whole.dtype}, shape {whole.shape}"}
    contents = Columns(path, columns, read, hints).contents(layout)
    return dataclasses.replace(contents, full_scale=32768.0 if whole.dtype == np.int16 else None)


def _map(path: str) -> Array:
    try:
        array: Array = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # a damaged header fails in many ways
        raise StethosError(
            f"{path} is cut short, damaged, or not an array of numbers", "Save it again with numpy.save"
        ) from error
    return array


def upright(path: str, array: Array, hints: Hints) -> Array:
    """The array with one sample in each row. A recording has more samples than channels."""
    if not array.size:
        raise no_samples(path)
    flat = array if array.ndim == 2 else array.squeeze()
    flat = flat.reshape(-1, 1) if flat.ndim < 2 else flat
    if flat.ndim > 2 or array.dtype.kind not in "fiu":
        raise StethosError(
            f"{path} holds {array.dtype} values of shape {array.shape}",
            "Save real numbers, as samples × channels",
        )
    flat = flat.T if flat.shape[1] > flat.shape[0] and not hints.rows else flat
    check_width(path, flat.shape[1])
    return flat
