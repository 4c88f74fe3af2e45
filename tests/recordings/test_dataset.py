import numpy as np
import pytest
import soundfile

from edge_agent.asset import Asset
from edge_agent.errors import StethosError
from edge_agent.recordings.dataset import find_dataset
from edge_agent.recordings.labelled_table import read_labelled_table
from tests.support.recordings import RATE_HZ, START, read, table, vibration
from training.examples import from_table


def dataset(folder, *names):
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(folder / name, vibration(0.2, seed=seed), RATE_HZ)
    found = {each.path: each for each in find_dataset(str(folder))}
    return [found.get(str(folder / name)) for name in names]


@pytest.mark.parametrize(
    "expected",
    [
        {
            "Normal/a.wav": ("normal", "", None),
            "HEALTHY/fast/a.wav": ("normal", "", None),
            "ok/a.wav": ("normal", "", None),
            "Stopped/a.wav": ("stopped", "", None),
            "Outer Race/a.wav": ("outer race", "", None),
        },
        {"train/ok/a.wav": ("normal", "", "train"), "test/ball/a.wav": ("ball", "", "test")},
        {"download/ok/a.wav": ("normal", "", None), "download/ball/a.wav": ("ball", "", None)},
        {
            "fan/train/normal_id_00_00000000.wav": ("normal", "fan/id_00", "train"),
            "fan/test/anomaly_id_02_00000001.wav": ("anomaly", "fan/id_02", "test"),
            "pump/test/normal_id_00_00000000.wav": ("normal", "pump/id_00", "test"),
        },
        {
            "train/section_00_source_train_normal_0000_vel_6.wav": ("normal", "section_00", "train"),
            "target_test/section_01_target_test_anomaly_0003.wav": ("anomaly", "section_01", "test"),
        },
        {
            "section_00_source_test_normal_0000_pat_00.flac": ("normal", "", "test"),
            "section_00_target_test_anomaly_0000_pat_03.flac": ("anomaly", "", "test"),
        },
        {
            "normal/section_00_source_test_normal_0000.wav": ("normal", "", "test"),
            "sticking/section_00_source_test_anomaly_0000.wav": ("sticking", "", "test"),
        },
        {
            "6_dB/valve/id_00/normal/00000000.wav": ("normal", "6_dB/valve/id_00", None),
            "6_dB/valve/id_02/abnormal/00000000.wav": ("abnormal", "6_dB/valve/id_02", None),
        },
    ],
    ids=["folders", "splits", "wrapped", "dcase 2020", "dcase 2021", "dcase 2023", "dcase sorted", "mimii"],
)
def test_labels_machines_and_splits_come_from_the_paths(tmp_path, expected):
    found = dataset(tmp_path, *expected)
    assert [(each.label, each.machine, each.split) for each in found] == list(expected.values())


def test_files_without_a_label_are_not_given_one(tmp_path):
    names = ["fan/train/normal_id_01_00000000.wav", "fan/test/id_01_00000000.wav", "example.wav"]
    assert [each and each.label for each in dataset(tmp_path, *names)] == ["normal", None, None]
    with pytest.raises(StethosError, match="no labels"):
        dataset(tmp_path / "flat", "a.wav")


def test_copies_share_a_group_whatever_their_container(tmp_path):
    folder = tmp_path / "normal"
    folder.mkdir()
    samples = vibration(70)
    soundfile.write(folder / "1.wav", samples, RATE_HZ)
    soundfile.write(folder / "2.flac", samples, RATE_HZ)
    table("t,x,y,z\n", "{t},{x:.5f},{y:.5f},{z:.5f}")(folder / "3.csv", samples)
    np.save(folder / "4.npy", samples.T)
    np.save(folder / "5.npy", samples * 2)
    np.save(folder / "6.npy", np.concatenate([samples[:-50], samples[:50]]))
    assert [each.group for each in find_dataset(str(tmp_path))] == [0, 0, 0, 0, 1, 2]


@pytest.fixture
def features(tmp_path):
    def save(head, row, edit=None):
        table(head, row, edit=edit)(tmp_path / "table.csv", vibration(0.1))
        return str(tmp_path / "table.csv")

    return save


def labelled(*labels):
    return lambda lines: [line.replace("LABEL", labels[at % len(labels)]) for at, line in enumerate(lines)]


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["0", "1", "0.0", "1.0"], ["normal", "1"] * 2),
        (["FALSE", "True", "no", "Yes"], ["normal", "true", "normal", "yes"]),
        (["OK", '"Ball, worn"', "None", "Healthy"], ["normal", "ball, worn", "normal", "normal"]),
        (["0", "0", "0", "worn"], ["normal", "normal", "normal", "worn"]),
    ],
)
@pytest.mark.parametrize(
    "layout", [("State,x,y,z\n", "LABEL,{x},{y},{z}"), ("x,y,z,State\n", "{x},{y},{z},LABEL")]
)
def test_labels_of_a_table(features, layout, labels, expected):
    found = read_labelled_table(features(*layout, labelled(*labels)), "state", Asset())
    assert found.labels == expected * 25
    np.testing.assert_array_equal(found.values, vibration(0.1))


def test_times_counters_and_text_are_never_features(features):
    path = features(
        "id,when,site,x,cycle_time,label\n", "{byte}7,{at:%F %T.%f},A,{x},{y},LABEL", labelled("0", "1")
    )
    found = read_labelled_table(path, "label", Asset())
    assert [channel.name for channel in found.stream.channels] == ["x", "cycle_time"]
    np.testing.assert_allclose(found.times_s - START.timestamp(), np.arange(100) / RATE_HZ, atol=1e-5)


@pytest.mark.parametrize(("head", "column"), [("x,label,y,z\n", "Label"), ("", "2")])
def test_the_remembered_facts_replay_the_same_table(features, head, column):
    path = features(head, "{x},LABEL,{y},{z}", labelled("0", "1"))
    found = read_labelled_table(path, column, Asset())
    replayed = read(path, remembered={"channel": found.facts.channel}, rows=True)
    assert replayed.recording.stream == found.stream
    np.testing.assert_array_equal(replayed.samples, found.values)


def test_rows_that_lack_a_cell_are_dropped_and_counted_and_copies_are_grouped(features):
    extra = ["0.5,,1\n", "0.5,?,1\n", "0.5,0.5,\n", *["9,9,1\n"] * 4]
    found = read_labelled_table(
        features("x,y,label\n", "{x},{y},0", lambda lines: lines + extra), "label", Asset()
    )
    assert (found.dropped_rows, len(found.labels)) == (3, 104)
    groups = from_table(found, "rows").groups
    assert groups[-1] == groups[-2] != groups[0]


def test_a_wrong_label_column_is_refused_with_the_choices(features):
    with pytest.raises(StethosError, match="x, y, label"):
        read_labelled_table(features("x,y,label\n", "{x},{y},0"), "class", Asset())


def test_folders_within_the_healthy_folder_are_not_faults(tmp_path):
    found = dataset(tmp_path / "Healthy", "slow/a.wav", "fast/a.wav", "b.wav")
    assert [each.label for each in found] == ["normal"] * 3
