"""Slow trends, such as a historian's export, are watched by their levels."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from edge_agent.asset import NOT_TOLD
from edge_agent.dsp.frontend import design_front_end
from edge_agent.learning.extraction import extract_features
from edge_agent.learning.fitting import learn_and_save
from edge_agent.signal import Channel
from tests.support.cli import json_lines, stethos

START = datetime(2026, 1, 1, 8, tzinfo=UTC)
STAMPS = {
    "dates": lambda time: f"{time:%Y-%m-%d %H:%M:%S.%f};",
    "unix": lambda time: f"{time.timestamp():.1f};",
    "none": lambda time: "",
}


def export(path, levels, step_s=1, stamp="dates", seed=0):
    """A simulated velocity, with noise of 2.5%."""
    values = np.asarray(levels) * np.random.default_rng(seed).normal(1, 0.025, len(levels))
    rows = (
        f"{STAMPS[stamp](START + timedelta(seconds=n * step_s))}{value:.3f}" for n, value in enumerate(values)
    )
    path.write_text("\n".join(["velocity_rms" if stamp == "none" else "timestamp;velocity_rms", *rows, ""]))
    return path


@pytest.mark.parametrize(
    ("step_s", "stamp", "rows_to_raise"),
    [(1, "dates", 21), (0.1, "dates", 21), (600, "dates", 5), (60, "unix", 5), (10, "none", 5)],
)
def test_a_level_that_quadruples_is_raised_at_its_own_time(tmp_path, step_s, stamp, rows_to_raise):
    options = ["--rate", 1 / step_s] * (stamp == "none")
    said = stethos(
        "learn", export(tmp_path / "a.csv", [2] * 600, step_s, stamp), "--out", tmp_path / "m", *options
    )
    assert "1 running (600 windows)" in said.stdout
    later = export(tmp_path / "b.csv", [2] * 1000 + [8] * 100, step_s, stamp, seed=1)
    raised, result = json_lines("replay", later, "--model", tmp_path / "m")
    start = datetime.fromtimestamp(0, UTC) if stamp == "none" else START
    row = (datetime.fromisoformat(raised["time"]) - start).total_seconds() / step_s
    assert (raised["severity"], result["label"]) == ("critical", "unknown")
    assert row == pytest.approx(1000 + rows_to_raise - 1, abs=2)


def test_a_trend_that_falls_to_nothing_is_a_stop_and_one_without_a_model_is_unjudged(tmp_path):
    stethos("learn", export(tmp_path / "a.csv", [2] * 600), "--out", tmp_path / "m")
    later = export(tmp_path / "b.csv", [2] * 100 + [0.05] * 100 + [0] * 1000, seed=1)
    said = stethos("replay", later, "--model", tmp_path / "m").stdout
    assert (">>" in said, "ended as stopped" in said) == (False, True)
    assert json_lines("replay", later)[-1]["label"] == "unjudged"


def test_a_model_that_took_a_trend_for_a_waveform_still_scores_and_is_called_blind(tmp_path):
    path = export(tmp_path / "a.csv", [2] * 1500)
    front_end = design_front_end(1.0, (Channel(1, "velocity_rms"),), recording_s=64)
    learn_and_save(extract_features([str(path)], NOT_TOLD, front_end=front_end), tmp_path / "m")
    said = stethos("replay", path, "--model", tmp_path / "m").stdout
    assert ("score" in said, "cannot see its level" in said) == (True, True)


def test_a_real_pumps_imbalance_is_raised_while_it_lasts(tmp_path, data):
    stethos("learn", data / "skab/anomaly-free.csv", "--out", tmp_path / "m")
    path = data / "skab/imbalance/other_6.csv"
    marked = [line[:19] for line in path.read_text().splitlines() if line.split(",")[-2] == "1.0"]
    raised, *_, cleared, result = json_lines("replay", path, "--model", tmp_path / "m")
    assert marked[0] < raised["time"].replace("T", " ") < marked[-1] < cleared["time"].replace("T", " ")
    assert (raised["evidence"]["columns"][0]["name"][:13], result["label"]) == ("Accelerometer", "unknown")


@pytest.mark.parametrize("seed", range(4))
def test_one_column_is_watched_as_closely_as_many(tmp_path, seed):
    stethos("learn", export(tmp_path / "a.csv", [2] * 600, seed=seed), "--out", tmp_path / "m")
    five_sigma_more = export(tmp_path / "b.csv", [2] * 5000 + [2.25] * 100, seed=10 + seed)
    raised, _ = json_lines("replay", five_sigma_more, "--model", tmp_path / "m")
    assert 5000 < (datetime.fromisoformat(raised["time"]) - START).total_seconds() < 5060
