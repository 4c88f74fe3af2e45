"""Learning cannot hide a fault: the physics checks the data first, and alarms whatever was learned."""

import pytest

from tests.support.agent import write_wav
from tests.support.cli import json_lines, refusal, stethos
from tests.support.machine import OUTER_RACE_HZ, running, shaking, strikes

BEARING = ["--rpm", 1500, "--bearing", "elements=9,element=7.94,pitch=39.04"]
DEFECTS = {
    "outer-race line": (lambda seed: running(40, seed=seed) + strikes(40, OUTER_RACE_HZ), BEARING, "fault"),
    "violent impacts": (lambda seed: running(40, seed=seed) + strikes(40, 37.3, strength=2), [], "fault"),
    "velocity is 16.0 mm/s": (lambda seed: shaking(40, 16, seed=seed), ["--unit", "g"], "vibration"),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_a_plain_defect_is_refused_by_name_and_alarms_even_if_it_is_learned(tmp_path, defect):
    signal, options, alarm = DEFECTS[defect]
    command = [write_wav(tmp_path / "normal/a.wav", signal(0)).parent, "--out", tmp_path / "model", *options]
    for learning in ("learn", "train"):
        line = refusal(learning, *command)
        assert defect in line
        assert "--force" in line
    assert not (tmp_path / "model").exists()
    assert defect in stethos("learn", *command, "--force").stdout
    raised, result = json_lines(
        "replay", write_wav(tmp_path / "b.wav", signal(1)), "--model", tmp_path / "model"
    )
    assert (raised["alarm"], result["label"], result["score"] < 1) == (alarm, "unknown", True)


def test_a_defect_in_a_part_of_the_data_is_refused_but_a_moment_of_hammering_is_not(tmp_path):
    write_wav(tmp_path / "healthy/a.wav", running(200, seed=1))
    write_wav(tmp_path / "healthy/b.wav", running(10) + strikes(10, 37.3, strength=2))
    stethos("learn", tmp_path / "healthy", "--out", tmp_path / "model")
    write_wav(tmp_path / "healthy/c.wav", DEFECTS["outer-race line"][0](2))
    assert "outer-race" in refusal("learn", tmp_path / "healthy", "--out", tmp_path / "model", *BEARING)


def test_a_defect_is_found_in_saved_features_too(tmp_path):
    stethos(
        "learn", write_wav(tmp_path / "a.wav", DEFECTS["outer-race line"][0](0)), "--out", tmp_path / "blind"
    )
    features = tmp_path / "blind/healthy.features.npz"
    assert "outer-race" in refusal("learn", features, "--out", tmp_path / "model", *BEARING)


def test_a_real_outer_race_fault_is_refused_and_a_real_healthy_bearing_is_not(tmp_path, data):
    options = ["--out", tmp_path / "model", "--rpm", 1796, *BEARING[2:]]
    assert "outer-race line at 108 Hz" in refusal(
        "learn", data / "cwru/outer_race/007in_1796rpm.flac", *options
    )
    assert "caution" not in stethos("learn", data / "cwru/normal", *options).stdout
