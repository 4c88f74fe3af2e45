import struct

import pytest

from edge_agent.signal import Channel
from tests.support.iio import stand_in_accelerometer


def test_scans_are_unpacked_by_index_alignment_shift_sign_offset_and_scale(bench, tmp_path, monkeypatch):
    folder, device = stand_in_accelerometer(tmp_path, monkeypatch)
    received = bench.attach(
        {"kind": "iio", "device": "adxl355", "trigger": "timer0"}, remembered={"scale": 16}
    )
    junk = 0b1111
    scan = struct.pack(">Hxx", 0xFC00 | 1010) + struct.pack(
        "<Ihxx", (-500 % 2**20) << 4 | 0x7F00000F, -7 << 4 | junk
    )
    with device:
        device.write(scan * 3)
        assert received.wait_for_samples(3)[2].tolist() == pytest.approx([10.0, -10.0, -0.07])
        assert received.stream.rate_hz == 400
        assert received.stream.channels == tuple(Channel(n + 1, axis, "m/s2") for n, axis in enumerate("yzx"))
        assert (folder / "buffer/enable").read_text() == "1"
        assert (folder / "scan_elements/in_timestamp_en").read_text() == "0"
        assert (folder / "trigger/current_trigger").read_text() == "timer0"
        bench.hub.close()
    assert (folder / "buffer/enable").read_text() == "0"


def test_a_missing_device_is_never_replaced_by_another_and_is_found_later(bench, tmp_path, monkeypatch):
    folder, device = stand_in_accelerometer(tmp_path, monkeypatch)
    received = bench.attach({"kind": "iio", "device": "gearbox"}, rate=800, channel=("x",))
    received.wait_for_trouble("No buffered IIO accelerometers are called 'gearbox'")
    assert (folder / "buffer/enable").read_text() == "0\n"
    with device:
        (folder / "label").write_text("gearbox\n")
        device.write(bytes(12))
        assert received.wait_for_samples(1).shape == (1, 1)
    assert (folder / "in_accel_sampling_frequency").read_text() == "800"
