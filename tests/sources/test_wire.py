import contextlib
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.errors import StethosError
from edge_agent.signal import Gap
from edge_agent.sources.streams.decoders import MAX_LINE_BYTES, BinaryDecoder, SampleFormat, TextDecoder

CUTS = st.lists(st.integers(0, 120), max_size=12)


def decode(decoder, data, cuts=()):
    """Each sample as a list, and the gaps between."""
    pieces = [data[start:end] for start, end in pairwise([0, *sorted(cuts), None])]
    items = [item for piece in pieces for item in decoder.decode(piece)]
    return [each for item in items for each in ([item] if isinstance(item, Gap) else item.tolist())]


def packet(count, *values):
    return b"\xaa\x55" + bytes([count]) + np.array(values, "<f4").tobytes()


@given(CUTS)
def test_text_lines_mean_the_same_however_they_are_cut(cuts):
    decoder = TextDecoder()
    data = b"Booting sensor v2.1 now\r\nx,y\r\n1,2\r\n# note\n3; 4\n\n5\t6\n7\n8,\xff9\n1e1 -11\n12,1"
    assert decode(decoder, data, cuts) == [[1, 2], [3, 4], [5, 6], Gap(1), Gap(1), [10, -11]]
    assert [signal.name for signal in decoder.layout.signals] == ["x", "y"]


@pytest.mark.parametrize("line", [b"0,5;-1,25", b"0,5\t-1,25", b"0.5, -1.25", b"0.5,-1.25;", b"0.5 -1.25"])
def test_a_decimal_comma_never_splits_a_number(line):
    assert decode(TextDecoder(), line + b"\n") == [[0.5, -1.25]]


def test_the_line_in_which_a_serial_port_was_opened_is_not_a_sample():
    assert decode(TextDecoder(joins_midway=True), b"25\n0.5\n") == [[0.5]]


def test_a_first_line_of_the_wrong_width_does_not_stick():
    assert decode(TextDecoder(), b"1\n" + b"1,2\n" * 4)[-3:] == [Gap(), [1, 2], [1, 2]]


def test_a_counter_reveals_lost_lines_across_its_wrap_and_a_restart():
    assert decode(TextDecoder(8), b"254,1\n255,2\n0,3\n3,4\n0,5\n") == [
        [1],
        [2],
        [3],
        Gap(2),
        [4],
        Gap(),
        [5],
    ]


@pytest.mark.parametrize(
    "data", [b"1" * (MAX_LINE_BYTES + 1), b"\xfe\x80garbled\n" * 100, (b"1," * 300 + b"\n") * 100], ids=len
)
def test_what_is_not_text_is_refused_with_a_repair(data):
    with pytest.raises(StethosError, match="baud"):
        decode(TextDecoder(), data)


@pytest.mark.parametrize("order", ["little", "big"])
@pytest.mark.parametrize("bits", [8, 16, 24, 32])
def test_integers_span_minus_one_to_one(bits, order):
    half = 2 ** (bits - 2)
    data = b"".join(each.to_bytes(bits // 8, order, signed=True) for each in (-2 * half, half, -1, 0))
    decoder = BinaryDecoder(SampleFormat(f"int{bits}", 2, order))
    assert decode(decoder, data, cuts=[1, 3]) == [[-1, 0.5], [-0.5 / half, 0]]
    assert decoder.layout.full_scale == 1


@given(CUTS)
def test_a_packet_that_lost_a_byte_is_a_gap_and_never_shifted_samples(cuts):
    damaged = packet(2, 5, 6)[:5] + packet(2, 5, 6)[6:]
    data = b"\x01\xaa" + packet(1, 3, 4) + damaged + packet(3, 7, 8) + packet(6, 9, 10) + packet(7, 0, 0)
    decoder = BinaryDecoder(SampleFormat("float32", 1), b"\xaa\x55", 2, 8)
    assert decode(decoder, data, cuts) == [[3], [4], Gap(2), [7], [8], Gap(4), [9], [10]]


def test_data_without_the_sync_bytes_is_refused():
    with pytest.raises(StethosError, match="aa 55"):
        decode(BinaryDecoder(SampleFormat("int16", 1), b"\xaa\x55", 8), bytes(20_000))


@given(st.binary(max_size=300), CUTS)
def test_any_bytes_give_samples_or_a_clear_refusal(data, cuts):
    for decoder in (TextDecoder(), TextDecoder(8), BinaryDecoder(SampleFormat("float64", 1), b"\0", 1, 8)):
        with contextlib.suppress(StethosError):
            assert all(isinstance(item, Gap) or item for item in decode(decoder, data, cuts))
