"""Every way of saving a recording reads, and scores, as its clean twin."""

import numpy as np
import pytest
import soundfile
import soxr

from edge_agent.errors import StethosError
from edge_agent.signal import STANDARD_GRAVITY_M_S2
from tests.support.cli import json_lines, stethos
from tests.support.recordings import (
    FORMS,
    NEEDING_A_RATE,
    RATE_HZ,
    STATING_THEIR_RATE,
    read,
    table,
    vibration,
)

CLEAN = table("time,x (g),y (g),z (g)\n", "{t:.3f},{x},{y},{z}")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")
    for name, write in FORMS.items():
        write(folder / name, vibration())
    return folder


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    CLEAN(folder / "healthy.csv", vibration(60, seed=1))
    stethos("learn", folder / "healthy.csv", "--out", folder / "model")
    return folder / "model"


def scores(*arguments):
    return {line["recording"]: line["score"] for line in json_lines("replay", *arguments) if "score" in line}


@pytest.mark.parametrize("name", STATING_THEIR_RATE)
def test_a_file_that_states_its_rate_needs_no_option(saved, name):
    found = read(saved / name)
    assert (found.rate_hz, found.gaps) == (RATE_HZ, [])
    np.testing.assert_array_equal(found.samples, vibration())
    assert found.names in ([None] * 3, ["x", "y", "z"])


@pytest.mark.parametrize("name", NEEDING_A_RATE)
def test_a_rate_is_asked_for_and_never_guessed(saved, name):
    with pytest.raises(StethosError, match="--rate"):
        read(saved / name)
    found = read(saved / name, rate=RATE_HZ)
    assert (found.rate_hz, found.gaps) == (RATE_HZ, [])
    np.testing.assert_array_equal(found.samples, vibration())


def test_every_form_scores_as_its_clean_twin(saved, model, tmp_path):
    CLEAN(tmp_path / "clean.csv", vibration())
    found = scores(tmp_path / "clean.csv", saved, "--model", model, "--rate", RATE_HZ)
    assert len(found) == len(FORMS) + 1
    assert found == pytest.approx(dict.fromkeys(found, found[str(tmp_path / "clean.csv")]), rel=1e-4)


def test_column_order_letter_case_unit_and_rate_leave_the_score_alone(model, tmp_path):
    samples = vibration(10)
    CLEAN(tmp_path / "clean.csv", samples)
    table("Z,Time,X,Y\n", "{z},{t:.3f},{x},{y}")(tmp_path / "shuffled.csv", samples)
    metric = table("t,x [m/s²],y [m/s^2],z_ms2\n", "{t:.3f},{x},{y},{z}")
    metric(tmp_path / "metric.csv", samples * STANDARD_GRAVITY_M_S2)
    table("t,x,y,z\ns,mg,mg,mg\n", "{t:.3f},{x},{y},{z}")(tmp_path / "milli.csv", samples * 1000)
    soundfile.write(tmp_path / "faster.wav", soxr.resample(samples, RATE_HZ, 4000, "VHQ"), 4000, "FLOAT")
    table("t,x,y,z\n", "{t:.3f},{y},{x},{z}")(tmp_path / "swapped-sensors.csv", samples)

    found = {path.rpartition("/")[2]: score for path, score in scores(tmp_path, "--model", model).items()}
    clean = found.pop("clean.csv")
    assert found.pop("swapped-sensors.csv") > 3 * clean
    assert found.pop("faster.wav") == pytest.approx(clean, rel=0.1)
    assert found == pytest.approx(dict.fromkeys(["shuffled.csv", "metric.csv", "milli.csv"], clean), rel=1e-3)


@pytest.mark.parametrize(
    ("name", "rate_hz", "channels", "samples"),
    [
        ("2004.02.17.15.32.39", None, 4, 20_480),
        ("arduino_serial.csv", None, 2, 1138),
        ("femto_acc_00001.csv", 25_600, 2, 2560),
        ("gcdc_x2.csv", 64, 3, 1375),
        ("labview_long_single_header_multi_ch.lvm", 1024, 3, 16_384),
        ("phyphox.csv", 100, 3, 1499),
        ("physics_toolbox_semicolon.csv", 80, 9, 1498),
        ("sensor_logger.csv", 99.7775, 3, 497),
        ("witmotion_ble_script.csv", 100, 10, 396),
    ],
)
def test_exports_of_real_loggers(data, name, rate_hz, channels, samples):
    path = data / "as-saved" / name
    if rate_hz is None:
        with pytest.raises(StethosError, match="--rate"):
            read(path)
    found = read(path) if rate_hz else read(path, rate=500)
    assert (found.rate_hz, found.samples.shape[1], found.gaps) == (rate_hz or 500, channels, [])
    assert len(found.samples) == pytest.approx(samples, rel=0.01)
    assert np.isfinite(found.samples).all()
