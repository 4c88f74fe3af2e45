"""Sound and array files, the options, folders and the timeline."""

import collections
import json
import os
import tracemalloc

import numpy as np
import pytest
import scipy.io
import soundfile

from edge_agent.asset import Asset, Facts
from edge_agent.errors import StethosError
from edge_agent.recordings import Timeline, find_recordings, open_recording
from edge_agent.recordings.times import time_in_name
from tests.support.cli import refusal
from tests.support.recordings import FORMS, RATE_HZ, START, read, table, vibration


def wav(path, seconds=1.0, subtype="PCM_16"):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, vibration(seconds), RATE_HZ, subtype)
    return path


@pytest.mark.parametrize("name", ["cut.wav", "cut.flac"])
@pytest.mark.parametrize("seconds", [10, 200])
def test_a_file_cut_short_is_read_as_far_as_it_goes(tmp_path, name, seconds):
    path = wav(tmp_path / name, seconds)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10 + 1])
    found = read(path)
    assert 0.8 * seconds * RATE_HZ < len(found.samples) < seconds * RATE_HZ
    np.testing.assert_array_equal(found.samples, vibration(seconds)[: len(found.samples)])
    assert "length" in found.recording.contents.layout


def test_flac_whose_length_was_never_written(tmp_path):
    data = bytearray(wav(tmp_path / "a.flac", 20).read_bytes())
    data[22:42] = bytes(20)  # the count of samples and the checksum
    (tmp_path / "a.flac").write_bytes(data)
    np.testing.assert_array_equal(read(tmp_path / "a.flac").samples, vibration(20))


def test_damage_in_the_middle_is_refused(tmp_path):
    data = bytearray(wav(tmp_path / "a.flac", 100).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 500] = bytes(500)
    (tmp_path / "a.flac").write_bytes(data)
    with pytest.raises(StethosError, match="damaged"):
        read(tmp_path / "a.flac")


def test_many_channels_come_in_bounded_blocks(tmp_path):
    samples = np.random.default_rng(0).normal(0, 3, (20_000, 64)).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, RATE_HZ, "FLOAT")
    found = read(tmp_path / "a.wav")
    np.testing.assert_array_equal(found.samples, samples)
    assert max(block.samples.nbytes for block in found.blocks) < 1e6
    assert found.recording.stream.full_scale is None


def test_a_recording_can_be_read_twice_and_holds_no_handle(tmp_path):
    (tmp_path / "bad.wav").write_bytes(b"RIFF....WAVEnonsense")
    table()(tmp_path / "a.csv", vibration())
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    for path in (wav(tmp_path / "a.wav"), tmp_path / "a.csv"):
        found = read(path, rate=RATE_HZ, scale=2)
        np.testing.assert_array_equal(next(found.recording.read(0.0)).samples, found.samples)
    with pytest.raises(StethosError):
        read(tmp_path / "bad.wav")
    assert len(os.listdir("/proc/self/fd")) == before  # noqa: PTH208


def test_matlab_as_cwru_ships_it(tmp_path):
    x, y, z = vibration().T[:, :, None]
    variables = {"X098_DE_time": np.tile(z, (2, 1)), "X099_DE_time": x, "X099_FE_time": y, "X099RPM": 1750}
    scipy.io.savemat(tmp_path / "99.mat", variables, do_compression=True)
    found = read(tmp_path / "99.mat", rate=12_000)
    assert (found.names, found.recording.context.rpm) == (["DE_time", "FE_time"], 1750)
    np.testing.assert_array_equal(found.samples, vibration()[:, :2])
    assert read(tmp_path / "99.mat", rate=12_000, channel=("X099_FE_time",)).samples.shape == (2000, 1)


def test_matlab_as_paderborn_ships_it(tmp_path):
    x, y, _ = vibration().T
    channels = np.array(
        [("force", x[:100]), ("current", x), ("vibration_1", y)], [("Name", "O"), ("Data", "O")]
    )
    scipy.io.savemat(tmp_path / "K001.mat", {"K001": {"Y": channels}})
    assert read(tmp_path / "K001.mat", rate=64_000).names == ["current", "vibration_1"]
    assert len(read(tmp_path / "K001.mat", rate=4000, channel=("force",)).samples) == 100


def test_matlab_damage_that_crashes_scipy_is_refused(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"x": vibration()})
    data = bytearray((tmp_path / "a.mat").read_bytes())
    data[176] = 8  # the type of the values, and one that does not exist
    (tmp_path / "a.mat").write_bytes(data)
    assert "damaged" in refusal("inspect", tmp_path / "a.mat")


@pytest.mark.parametrize("array", [np.zeros((9, 9, 9)), np.zeros(9, complex), np.zeros(0), np.array([{}])])
def test_arrays_that_are_no_recording_are_refused(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(StethosError, match=r"a\.npy"):
        read(tmp_path / "a.npy", rate=100)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no samples"),
        (b"PK\3\4", "Save it as CSV"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM", "-v7"),
        (np.random.default_rng(0).bytes(50_000), "no table of numbers|not text"),
        ((vibration() * 3000).astype("<i2").tobytes(), "no table of numbers|not text"),
    ],
    ids=["empty", "xlsx", "matlab 7.3", "random", "raw samples"],
)
def test_other_files_are_refused_with_the_way_out(tmp_path, content, cause):
    (tmp_path / "data").write_bytes(content)
    with pytest.raises(StethosError, match=cause):
        read(tmp_path / "data", rate=100)


def test_channels_count_among_the_signals_and_keep_the_given_order(tmp_path):
    table("time,x (g),y (g),z (g)\n", "{t},{x},{y},{z}")(tmp_path / "a.csv", vibration())
    found = read(tmp_path / "a.csv", channel=(3, "X (g)"))
    assert [channel.number for channel in found.recording.stream.channels] == [3, 1]
    np.testing.assert_array_equal(found.samples, vibration()[:, [2, 0]])
    for wrong in (0, 4, "time"):
        with pytest.raises(StethosError, match=r"--channel among 1 \(x\)"):
            read(tmp_path / "a.csv", channel=(wrong,))


@pytest.mark.parametrize(
    ("heading", "told", "unit", "scale"),
    [
        ("x", {}, "g", 16),
        ("x", {"unit": "g"}, "g", 16),
        ("x", {"scale": 2}, "g", 2),
        ("x", {"unit": "m/s2"}, "m/s2", 1),
        ("x (m/s2)", {}, "m/s2", 1),
        ("x (m/s2)", {"unit": "g"}, "m/s2", 1),
        ("x (mV)", {"unit": "g", "scale": 0.01}, "g", 0.01),
    ],
)
def test_a_models_scale_and_unit_yield_to_the_file_and_the_user(tmp_path, heading, told, unit, scale):
    table(f"{heading}\n", "{x}")(tmp_path / "a.csv", vibration())
    found = read(tmp_path / "a.csv", remembered={"rate": 100, "unit": "g", "scale": 16}, **told)
    assert found.units == [unit]
    np.testing.assert_allclose(found.samples[:, 0], vibration()[:, 0] * scale, rtol=1e-6)


def test_a_recorded_file_is_not_picked_or_scaled_again(tmp_path):
    tag = {"stethos": 1, "unit": "g", "full_scale": 16.0, "channels": [{"number": 2, "name": "y"}]}
    with soundfile.SoundFile(tmp_path / "a.wav", "w", RATE_HZ, 1, "FLOAT") as file:
        file.comment = json.dumps(tag)
        file.write(vibration()[:, 1])
    found = read(tmp_path / "a.wav", remembered={"channel": (2,), "scale": 16})
    assert (found.names, found.units, found.recording.stream.full_scale) == (["y"], ["g"], 16)
    np.testing.assert_array_equal(found.samples[:, 0], vibration()[:, 1])


def test_folders_are_searched_in_natural_order_past_strays(tmp_path):
    wanted = ["a/2.wav", "a/10.wav", "B.CSV", "c.features.npz", "info-7.csv", "run", "run 2"]
    strays = [
        ".DS_Store",
        "README",
        "readme.txt",
        "rig.JPG",
        "Thumbs.db",
        "._2.wav",
        "__MACOSX/2.wav",
        "x.wav.part",
    ]
    for name in wanted + strays:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "about the rig.txt").write_text("Pump 7, drive end.\nThe bearing was changed in 2023.")
    (tmp_path / "run").write_text("time,acceleration\n0.00,0.12\n0.01,0.15\n")
    (tmp_path / "a" / "up").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    assert find_recordings([f"{tmp_path}/./"]) == [f"{tmp_path}/./{name}" for name in wanted]


def test_a_missing_path_and_an_empty_folder_are_refused(tmp_path):
    with pytest.raises(StethosError, match="does not exist"):
        find_recordings([str(tmp_path / "nothing")])
    with pytest.raises(StethosError, match="no recordings"):
        find_recordings([str(tmp_path)])


@pytest.mark.parametrize(
    "name",
    [
        "2024.03.21.23.59.59",
        "p7_20240321_235959.wav",
        "2024-03-21T23-59-59Z.csv",
        "2024-03-22T005959+0100.wav",
        "1711065599000.csv",
    ],
)
def test_a_time_in_a_name(name):
    assert time_in_name(name) == START.timestamp()


@pytest.mark.parametrize("name", ["normal_id_00_00000123.wav", "01-02-2024 10.30.wav", "20241399_000000.wav"])
def test_other_numbers_in_a_name_are_no_time(name):
    assert time_in_name(name) is None


def starts(paths, **facts):
    played = map(Timeline(Asset.of(Facts(**facts))).add, map(str, paths))
    return [next(iter(list(items))).time_s for _, items in played]


def test_undated_files_follow_each_other_or_keep_their_spacing(tmp_path):
    paths = [wav(tmp_path / f"{number}.wav", 2) for number in range(3)]
    assert starts(paths) == [0, 2, 4]
    assert starts(paths, every=600) == [0, 600, 1200]
    assert starts(paths, every=1) == [0, 2, 4]


def test_dated_files_never_run_backwards(tmp_path):
    paths = [wav(tmp_path / f"2024-03-21_{time}.wav") for time in ("1000", "1010", "0800", "0805", "1100")]
    found = starts(paths)
    assert [start - found[0] for start in found] == [0, 600, 601, 901, 3600]


@pytest.mark.parametrize("name", ["long.csv", "long.wav"])
def test_memory_does_not_grow_with_a_files_length(tmp_path, name):
    def peak_bytes(seconds):
        samples = np.tile(vibration(), (seconds // 2, 1))
        FORMS["seconds.csv" if name.endswith("csv") else "16-bit.WAV"](tmp_path / name, samples)
        tracemalloc.start()
        try:
            collections.deque(open_recording(str(tmp_path / name), Asset()).read(0.0), maxlen=0)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    short_s = 40 if name.endswith("csv") else 200
    assert peak_bytes(short_s) > 0.7 * peak_bytes(4 * short_s)


def test_records_keep_their_dates_and_their_fields_of_several_axes(tmp_path):
    samples = vibration()
    records = np.zeros(len(samples), [("at", "M8[ms]"), ("acc", "f4", 3), ("note", "U4")])
    records["at"], records["acc"] = np.datetime64(1_700_000_000_000, "ms") + np.arange(len(samples)), samples
    np.save(tmp_path / "log.npy", records)
    found = read(tmp_path / "log.npy")
    assert (found.rate_hz, found.recording.started_s) == (1000, 1_700_000_000)
    np.testing.assert_array_equal(found.samples, samples)


@pytest.mark.parametrize("recording", [np.ones((5, 3, 200)), np.ones(200) + 1j])
def test_a_small_matlab_variable_never_stands_in_for_an_unreadable_large_one(tmp_path, recording):
    scipy.io.savemat(tmp_path / "set.mat", {"x": recording, "speeds": [3.0, 1.0, 2.0], "fs": 1000})
    with pytest.raises(StethosError, match="real numbers"):
        read(tmp_path / "set.mat")


def test_matlab_saved_as_text_is_a_table(tmp_path):
    np.savetxt(tmp_path / "ascii.mat", vibration())
    np.testing.assert_array_equal(read(tmp_path / "ascii.mat", rate=1000).samples, vibration())


def test_an_archive_of_arrays_is_called_so(tmp_path):
    np.savez(tmp_path / "log.npz", x=vibration())
    with pytest.raises(StethosError, match="archive of arrays"):
        read(tmp_path / "log.npz")


@pytest.mark.parametrize(
    ("name", "moment"),
    [
        ("rec 2024-03-01 10.30.00 PM.wav", "2024-03-01T22:30:00"),
        ("rec 2024-03-01 at 1.30.00 PM.wav", "2024-03-01T13:30:00"),
        ("20240301103000125.wav", "2024-03-01T10:30:00.125"),
        ("20240301_103000_PM7.wav", "2024-03-01T10:30:00"),
        ("2024-03-01_1800rpm.wav", "2024-03-01"),
        ("pump_20240301.wav", "2024-03-01"),
    ],
)
def test_halves_of_the_day_speeds_and_days_alone_in_names(tmp_path, name, moment):
    soundfile.write(tmp_path / name, vibration(), RATE_HZ)
    assert read(tmp_path / name).recording.started_s == np.datetime64(moment, "ms").astype(int) / 1000
