import io
import os
import shutil
import threading
import time

import numpy as np
import pytest
import soundfile

from edge_agent.asset import Asset
from edge_agent.signal import Block, Gap, Trouble
from edge_agent.sources.folders import reader_limit
from edge_agent.sources.folders.file_dates import FileDates, Saved
from edge_agent.sources.items import FileRead, Finished
from edge_agent.sources.kinds import folder
from edge_agent.sources.kinds.files import FilesSource
from edge_agent.sources.kinds.folder import FolderSource
from tests.support.broker import wait_for


@pytest.fixture
def watch(bench, tmp_path, monkeypatch, quick_folders):
    """Starts, or restarts, a watch that is in a hurry."""
    monkeypatch.setattr(folder, "PATIENCE_S", 0.3)
    return lambda path=tmp_path, **facts: bench.attach({"kind": "folder", "path": str(path)}, **facts)


def sound(kind="WAV", samples=800):
    file = io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).uniform(-0.5, 0.5, samples), 8000, format=kind)
    return file.getvalue()


def read(received, last):
    """The names of the files read, once `last` is among them."""
    wait_for(lambda: any(last in each.key and "reported" not in each.key for each in received.of(FileRead)))
    return [os.path.basename(block.recording) for block in received.of(Block)]  # noqa: PTH119


def test_old_and_new_files_are_read_once_in_order_across_restarts_and_left_in_place(watch, tmp_path):
    for name in ("10.wav", "9.wav", "notes.txt", ".hidden.wav", "11.wav.part"):
        (tmp_path / name).write_bytes(sound())
        os.utime(tmp_path / name, (1e9, 1e9))
    received = watch()
    assert read(received, "10.wav") == ["9.wav", "10.wav"]
    assert [type(item) for item in received] == [Block, Gap, FileRead] * 2

    received = watch()
    (tmp_path / "day 2").mkdir()
    (tmp_path / "11.wav.part").rename(tmp_path / "day 2" / "11.wav")
    assert read(received, "11.wav") == ["11.wav"]
    assert len(list(tmp_path.rglob("*.wav"))) == 4


def test_the_default_waits_add_up_to_less_than_five_seconds():
    assert 2 * folder.POLL_S + folder.SETTLE_S < 5


def test_a_file_is_dated_by_its_name_or_else_by_when_it_was_saved(watch, tmp_path):
    (tmp_path / "2004.02.12.10.32.39.wav").write_bytes(sound())
    (tmp_path / "latest.wav").write_bytes(sound())
    received = watch()
    read(received, "latest")
    assert [block.time_s for block in received.of(Block)] == pytest.approx([1076581959, time.time()], abs=60)


@pytest.mark.parametrize("counter", ["", "_0000", "_0001"])
def test_a_file_named_by_its_day_is_dated_by_when_it_was_saved_unless_it_came_later(watch, tmp_path, counter):
    midnight_s = 1_709_251_200
    for name, saved_s in {"a": midnight_s + 50_000, "b": midnight_s + 900_000}.items():
        (path := tmp_path / f"{name}_2024-03-01{counter}.wav").write_bytes(sound())
        os.utime(path, (saved_s, saved_s))
    received = watch()
    read(received, "b_")
    assert [block.time_s - midnight_s for block in received.of(Block)] == pytest.approx([49_999.9, 0])


@pytest.mark.parametrize("kind", ["folder", "files"])
def test_a_scale_stays_with_the_first_files_voltage(watch, bench, tmp_path, kind):
    for name, unit, value in [("a", "mV", 500), ("b", "V", 0.5)]:
        (tmp_path / f"{name}.csv").write_text(f"x ({unit})\n" + f"{value}\n" * 50)
    source = {"kind": kind, "path": str(tmp_path)}
    received = bench.attach(source, rate=1000, unit="g", scale=0.01)
    assert received.wait_for_samples(100) == pytest.approx(5)
    assert {block.stream.scale_per for block in received.of(Block)} == {"mV"}


@pytest.mark.parametrize(("kind", "kept"), [("WAV", 0), ("WAV", 20), ("WAV", 9000), ("FLAC", 20_000)])
def test_a_half_written_file_blocks_nothing_is_reported_once_and_is_read_when_whole(
    watch, tmp_path, kind, kept
):
    whole, name = sound(kind, 16_000), f"a.{kind.lower()}"
    (tmp_path / name).write_bytes(whole[:kept])
    (tmp_path / "b.wav").write_bytes(sound())
    received = watch()
    received.wait_for_trouble(name)
    wait_for(lambda: len(received.of(FileRead)) == 2)
    assert read(received, "b.wav") == ["b.wav"]

    received = watch()
    with (tmp_path / name).open("ab") as file:
        file.write(whole[kept:])
    assert read(received, name) == [name]
    assert len(received.samples) == 16_000
    assert not received.of(Trouble)


def test_a_table_is_not_read_while_its_writer_pauses(watch, tmp_path):
    with (tmp_path / "a.csv").open("w") as file:
        print("1\n2\n" * 50, end="", file=file, flush=True)
        received = watch(rate=100)
        received.wait_for_trouble("still open")
        print("3\n4\n" * 50, end="", file=file)
    assert read(received, "a.csv") == ["a.csv"]
    assert len(received.samples) == 200


def test_a_file_refused_for_a_wrong_setting_is_read_once_that_is_mended(watch, tmp_path):
    (tmp_path / "a.csv").write_text("1\n2\n" * 50)
    watch().wait_for_trouble("Give it with `rate`.")
    assert read(watch(rate=100), "a.csv") == ["a.csv"]


def test_a_logger_may_overwrite_one_file(watch, tmp_path):
    received = watch()
    for files, samples in enumerate((800, 400), start=1):
        (tmp_path / "latest.wav").write_bytes(sound(samples=samples))
        wait_for(lambda: len(received.of(FileRead)) == files)  # noqa: B023
    assert len(received.samples) == 1200


def test_a_name_that_is_not_unicode_gives_a_key_and_a_cause_that_can_be_stored(watch, tmp_path):
    (tmp_path / os.fsdecode(b"\xff.wav")).write_bytes(b"junk")
    received = watch()
    assert received.wait_for_trouble().encode()
    assert wait_for(lambda: received.of(FileRead))[0].key.isascii()


def test_a_folder_that_is_missing_or_goes_away_is_reported_and_watched_again(watch, tmp_path):
    inbox = tmp_path / "inbox"
    received = watch(inbox)
    for name in ("a.wav", "b.wav"):
        received.wait_for_trouble("cannot be read")
        inbox.mkdir()
        (inbox / name).write_bytes(sound())
        assert read(received, name) == [name]
        received.clear()
        shutil.rmtree(inbox)


def test_a_subfolder_that_cannot_be_listed_blocks_nothing_and_is_reported(watch, tmp_path, monkeypatch):
    def scandir(path, real=os.scandir):  # permissions would not stop root
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (tmp_path / "locked").mkdir()
    (tmp_path / "z.wav").write_bytes(sound())
    monkeypatch.setattr(os, "scandir", scandir)
    received = watch()
    assert read(received, "z.wav") == ["z.wav"]
    received.wait_for_trouble("locked")


def test_a_look_at_a_quiet_folder_touches_none_of_its_files(tmp_path):
    for number in range(300):
        (tmp_path / f"{number}.wav").touch()
    scanner = folder.Scanner(str(tmp_path))
    assert len(scanner.look(0.0, everything=True)) == 300
    assert scanner.look(1.0, everything=False) == []
    (tmp_path / "new.wav").touch()
    assert scanner.look(2.0, everything=False) == [str(tmp_path / "new.wav")]


def test_the_files_source_keeps_spacing_and_pace_and_then_finishes(bench, tmp_path):
    for name in ("1.wav", "2.wav"):
        (tmp_path / name).write_bytes(sound())
    started_s = time.time()
    received = bench.attach({"kind": "files", "path": str(tmp_path), "speed": 20}, every=10)
    wait_for(lambda: received.of(Finished))
    assert time.time() - started_s >= 0.5
    first, second = received.of(Block)
    assert first.time_s >= started_s
    assert second.time_s - first.time_s == pytest.approx(10)


def test_looped_files_go_on_in_time(bench, tmp_path):
    (tmp_path / "1.wav").write_bytes(sound())
    received = bench.attach({"kind": "files", "path": str(tmp_path), "speed": 10, "loop": True})
    received.wait_for_samples(2400)
    assert np.diff([block.time_s for block in received.of(Block)]) == pytest.approx(0.1, abs=1e-4)


def test_a_long_undated_file_ends_when_it_was_saved(watch, tmp_path):
    (tmp_path / "a.csv").write_text("1\n2\n" * 3000)
    os.utime(tmp_path / "a.csv", (1e9, 1e9))
    received = watch(rate=10)
    read(received, "a.csv")
    assert received.of(Block)[0].time_s == pytest.approx(1e9 - 600, abs=0.01)


def test_snapshots_copied_in_together_keep_the_models_spacing_and_lie_in_the_past(watch, tmp_path):
    for name in ("1.wav", "2.wav", "3.wav"):
        (tmp_path / name).write_bytes(sound())
        os.utime(tmp_path / name, (1e9, 1e9))
    received = watch(remembered={"every": 600})
    read(received, "3.wav")
    assert [block.time_s + 0.1 - 1e9 for block in received.of(Block)] == pytest.approx(
        [-1200, -600, 0], abs=0.01
    )


def test_neither_a_wrong_date_nor_hasty_copies_shift_the_files_that_follow():
    dates = FileDates(every_s=600)

    def place(stated_s, saved_s):
        return dates.place(stated_s, 1.0, Saved(saved_s), now_s=10_000)

    assert [place(stated_s, 0) for stated_s in (5000, 9e9, 6200, 6200)] == [5000, 9999, 6200, 6800]
    assert [place(None, saved_s) for saved_s in (8001, 8002, 8003, 8601)] == [8000, 8600, 9200, 8600]


def test_a_second_batch_of_undated_files_follows_the_first_and_ends_now():
    dates, starts_s = FileDates(every_s=600), []
    for now_s in (50_000, 50_030):
        starts_s += [dates.place(None, 1.0, Saved(now_s, now_s, left), now_s) for left in range(9, -1, -1)]
    assert starts_s == sorted(set(starts_s))
    assert (starts_s[0], starts_s[9], starts_s[-1]) == (49_999 - 9 * 600, 49_999, pytest.approx(50_029))


def overwrite(path, until, content):
    while not until():
        path.write_bytes(content())
        time.sleep(0.01)


def test_a_file_that_is_overwritten_without_rest_is_read_and_leaves_one_key(watch, tmp_path):
    received = watch()
    overwrite(tmp_path / "latest.wav", lambda: len(received.of(FileRead)) >= 5, sound)
    assert {len(block.samples) for block in received.of(Block)} == {800}
    assert len({each.key for each in received.of(FileRead)[:5]}) == 1


def test_a_file_that_is_overwritten_and_never_whole_is_trouble(watch, tmp_path):
    received = watch()
    overwrite(tmp_path / "latest.wav", lambda: received.of(Trouble), lambda: sound()[:900])
    assert "latest.wav" in received.wait_for_trouble()
    assert not received.of(Block)


def test_playback_passes_over_a_bad_file_and_reports_it_once(bench, tmp_path):
    for name, content in {"1.wav": sound(), "2.wav": b"junk", "3.wav": sound()}.items():
        (tmp_path / name).write_bytes(content)
    received = bench.attach({"kind": "files", "path": str(tmp_path), "speed": 10, "loop": True})
    received.wait_for_samples(4 * 800)
    assert [block.recording[-5:] for block in received.of(Block)[:4]] == ["1.wav", "3.wav"] * 2
    assert len(received.of(Trouble)) == 1


def test_playback_with_no_good_file_is_tried_again(bench, tmp_path):
    (tmp_path / "1.wav").write_bytes(b"junk")
    received = bench.attach({"kind": "files", "path": str(tmp_path), "speed": "max"})
    received.wait_for_trouble("1.wav")
    wait_for(lambda: len(received.of(Trouble)) > 1)
    (tmp_path / "1.wav").write_bytes(sound())
    received.wait_for_samples(800)


@pytest.mark.parametrize("kind", ["folder", "files"])
def test_a_backlog_on_many_machines_is_read_by_a_few_at_a_time(bench, watch, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(reader_limit, "LONGEST_STANDSTILL_S", 600)
    (tmp_path / "1.wav").write_bytes(sound())
    path, machines = str(tmp_path), 5 * reader_limit.READERS
    source = FolderSource(path=path) if kind == "folder" else FilesSource(path=path, speed="max")
    reading, counts = [], []

    def score_slowly(item):
        if isinstance(item, Block):
            reading.append(None)
            time.sleep(0.05)
            counts.append(len(reading))
            reading.pop()

    for machine in range(machines):
        bench.hub.attach(str(machine), source, Asset(), score_slowly)
    wait_for(lambda: len(counts) == machines)
    assert max(counts) <= reader_limit.READERS


def test_readers_that_hang_do_not_stop_the_others(bench, watch, tmp_path):
    (tmp_path / "1.wav").write_bytes(sound())
    hung, released = [], threading.Event()

    def hang(item):
        hung.append(item)
        released.wait()

    for machine in range(reader_limit.READERS):
        bench.hub.attach(str(machine), FolderSource(path=str(tmp_path)), Asset(), hang)
    try:
        wait_for(lambda: len(hung) == reader_limit.READERS)
        assert read(watch(), "1.wav") == ["1.wav"]
    finally:
        released.set()


def test_played_files_keep_each_samples_own_speed(bench, tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "x,rpm\n" + "".join(f"{3 * n % 7},{900 + 3 * n % 7}\n" for n in range(250))
    )
    received = bench.attach({"kind": "files", "path": str(path)}, rate=1000, rpm_column="rpm")
    received.wait_for_samples(250)
    speeds = np.concatenate([block.operation for block in received.of(Block)])
    np.testing.assert_array_equal(speeds, 900 + received.samples)
