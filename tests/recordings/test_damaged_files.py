"""Whatever the bytes, a reader gives sound blocks or one line: no traceback, warning or hang."""

import gc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.errors import StethosError
from tests.support.recordings import FORMS, read, vibration

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(autouse=True, scope="module")
def _without_earlier_tests_garbage():
    """What other tests left open would otherwise warn, and so fail, whenever it is collected here."""
    with warnings.catch_warnings(action="ignore"):
        gc.collect()


CELLS = [
    "0",
    "1",
    "-2.5",
    "1,5",
    "1e308",
    "-1e308",
    "1e-320",
    "inf",
    "nan",
    "",
    " ",
    '"',
    "time",
    "t (ms)",
    "g",
]
CELLS += ["12:00:00.5", "2024-02-30", "31/12/99 23:59", "1711065599", "# fs=0", "dt 1e-999", "²", "٣", "\0"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("damaged")
    for name, write in FORMS.items():
        write(folder / name, vibration(0.06))
    return folder


def check(path, rate, rows):
    try:
        found = read(path, rate=rate, rows=rows)
    except StethosError as error:
        message = str(error)
    else:
        times_s = [block.time_s for block in found.blocks]
        assert found.samples.dtype == np.float32
        assert found.samples.shape[1] == len(found.names)
        assert np.isfinite(times_s).all()
        assert times_s == sorted(times_s)
        return
    assert path.name in message


@settings(max_examples=600)
@given(
    st.sampled_from(list(FORMS)),
    st.lists(
        st.tuples(
            st.integers(0, 200) | st.integers(0, 3000),
            st.sampled_from([0, 1, 1, 4, 40, 10_000]),
            st.binary(max_size=4) | st.sampled_from([*CELLS, "\n", ",", ";"]).map(str.encode),
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from([None, 1000]),
    st.booleans(),
)
def test_damaged_files(folder, name, edits, rate, rows):
    data = bytearray((folder / name).read_bytes())
    for at, removed, typed in edits:
        data[at : at + removed] = typed
    (folder / f"damaged-{name}").write_bytes(data)
    check(folder / f"damaged-{name}", rate, rows)


@settings(max_examples=400)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=6), max_size=8),
    st.sampled_from(",;\t "),
    st.sampled_from([1, 9]),
    st.booleans(),
)
def test_odd_tables(folder, rows, separator, repeats, as_features):
    lines = [separator.join(row) for row in rows]
    (folder / "odd.csv").write_text("\n".join(lines[:2] + lines[2:] * repeats), "utf-8")
    check(folder / "odd.csv", 100, as_features)


@settings(max_examples=200)
@given(
    st.lists(st.sampled_from([0, 1e-9, 1e-3, 1e-3, 1e-3, -1e-3, 1, -1, 1e9, 1e25]), min_size=1, max_size=60)
)
def test_odd_clocks(folder, steps):
    rows = np.column_stack([np.cumsum(steps), np.sin(np.arange(len(steps)))])
    np.savetxt(folder / "clock.csv", rows, delimiter=",", header="time (s),a")
    check(folder / "clock.csv", 100, rows=False)
