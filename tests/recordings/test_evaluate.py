import shutil

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, roc_auc_score

from edge_agent.pipeline.metrics import auc, f1_by_label
from tests.support.cli import json_lines, stethos
from tests.support.recordings import RATE_HZ, vibration


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), max_size=60), st.sampled_from([0.1, 0.5, 1.0]))
def test_auc_agrees_with_scikit_learn(examples, max_false_rate):
    faulty, scores = zip(*examples, (True, 5), (False, 4), strict=True)
    expected = roc_auc_score(faulty, scores, max_fpr=max_false_rate)
    assert auc(faulty, scores, max_false_rate) == pytest.approx(expected)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("abcd")), min_size=1))
def test_f1_agrees_with_scikit_learn(pairs):
    truths, answers = zip(*pairs, strict=True)
    found = f1_by_label(truths, answers)
    assert list(found.values()) == pytest.approx(f1_score(truths, answers, labels=list(found), average=None))


def save(path, seed, seconds=10, gain=1.0):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, gain * vibration(seconds, seed=seed), RATE_HZ, "FLOAT")


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned")
    save(folder / "healthy.wav", seed=100, seconds=120)
    stethos("learn", folder / "healthy.wav", "--out", folder / "model")
    return folder


def test_a_folder_for_each_label(learned, tmp_path):
    for seed in range(3):
        save(tmp_path / "OK" / f"{seed}.wav", seed)
        save(tmp_path / "loose" / f"{seed}.wav", seed + 10, gain=4)
    shutil.copy(tmp_path / "OK" / "0.wav", tmp_path / "OK" / "copy.wav")
    (found,) = json_lines("evaluate", tmp_path, "--model", learned / "model")
    assert found["confusion"] == {"normal": {"normal": 3}, "loose": {"unknown": 3}}
    assert (found["auc"], found["macro_f1"], found["unknown_share"], found["learned_examples"]) == (
        1,
        1,
        0.5,
        0,
    )
    assert found["false_alarms"] == pytest.approx(
        {"false_alarms": 0, "hours": 30 / 3600, "most_per_hour": 359.5}, 0.01
    )


def test_false_alarms_are_counted_and_learned_data_is_called_out(learned, tmp_path):
    save(tmp_path / "normal" / "louder.wav", seed=1, seconds=120, gain=4)
    shutil.copy(learned / "healthy.wav", tmp_path / "normal")
    shutil.copy(learned / "model" / "healthy.features.npz", tmp_path / "normal")
    text = stethos("evaluate", tmp_path, "--model", learned / "model").stdout
    assert "1 false alarm(s) in 6 min" in text
    assert "fitted on at least 2 of these" in text


def test_each_machine_is_judged_on_its_test_split_by_its_own_model(learned, tmp_path):
    for seed, machine in enumerate(("id_00", "id_02")):
        save(tmp_path / "fan" / "train" / f"normal_{machine}_00000000.wav", seed)
        save(tmp_path / "fan" / "test" / f"normal_{machine}_00000000.wav", seed + 10)
        save(tmp_path / "fan" / "test" / f"anomaly_{machine}_00000000.wav", seed + 20, gain=4)
        shutil.copytree(learned / "model", tmp_path / "models" / machine)
    found = json_lines("evaluate", tmp_path / "fan", "--model", tmp_path / "models")
    assert [(each["machine"], each["examples"], each["auc"]) for each in found] == [
        ("id_00", 2, 1),
        ("id_02", 2, 1),
    ]


def test_a_table_is_judged_row_by_row(tmp_path):
    for seed, name in enumerate(("train.csv", "test.csv")):
        labels = np.arange(300) >= 270
        rows = np.column_stack(
            [np.random.default_rng(seed).normal(size=(300, 3)) + 9 * labels[:, None], labels]
        )
        np.savetxt(tmp_path / name, rows, "%g", ",", header="a,b,c,worn", comments="")
    stethos("train", tmp_path / "train.csv", "--label", "worn", "--out", tmp_path / "model")
    (found,) = json_lines("evaluate", tmp_path / "test.csv", "--label", "worn", "--model", tmp_path / "model")
    assert (found["examples"], found["auc"], found["false_alarms"]) == (300, 1, None)
    assert found["macro_f1"] > 0.8
    (replayed,) = (
        each
        for each in json_lines("replay", tmp_path / "test.csv", "--model", tmp_path / "model")
        if "windows" in each
    )
    assert replayed["windows"] == 300
