import numpy as np
import pytest

from edge_agent.asset import Facts
from edge_agent.sources import source
from tests.support.agent import RATE_HZ, hum, learn_hum, write_wav
from tests.support.broker import wait_for

INBOX = {"kind": "folder", "path": "inbox"}

pytestmark = pytest.mark.usefixtures("quick_folders")


def test_files_that_did_not_fit_the_model_are_scored_once_that_is_mended(plant, model):
    write_wav(plant.folder / "inbox" / "1.wav", np.column_stack([hum(40, loudness=3), hum(40)]))
    plant.start({"pump": {"source": INBOX, "model": model}})
    assert "`channel`" in plant.event(alarm="sensor", state="raised")["message"]
    plant.stop()
    plant.start({"pump": {"source": INBOX, "model": model, "channel": 1}})
    assert plant.event(alarm="fault", state="raised")["recording"].endswith("1.wav")


def test_one_odd_file_among_good_ones_is_not_read_again(plant, model):
    write_wav(plant.folder / "inbox" / "1.wav", np.column_stack([hum(10), hum(10)]))
    write_wav(plant.folder / "inbox" / "2.wav", hum(10))
    plant.start({"pump": {"source": INBOX, "model": model}})
    plant.event(alarm="sensor", state="cleared")
    write_wav(plant.folder / "inbox" / "3.wav", hum(40, loudness=3))
    plant.event(alarm="fault", state="raised")
    plant.stop()
    write_wav(plant.folder / "inbox" / "4.wav", hum(1))
    plant.start()
    wait_for(lambda: plant.summary().signal_s % 10 == 1)
    assert plant.summary().signal_s in (1, 41)  # the stop may have come before the third was noted


def test_a_folder_is_overdue_by_its_models_interval(plant, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "CONTINUOUS_SILENCE_S", 0.1)
    (plant.folder / "inbox").mkdir()
    model = learn_hum(tmp_path / "snapshots", facts=Facts(every=0.2))
    plant.start({"pump": {"source": INBOX, "model": model}})
    assert "No data has come" in plant.event(alarm="sensor", state="raised")["message"]


def test_a_scale_keeps_its_voltage_across_a_restart_and_into_the_learning(plant):
    def save(name, unit, factor):
        np.savetxt(
            part := plant.folder / "inbox" / "part.tmp", factor * hum(2), header=f"x ({unit})", comments=""
        )
        part.rename(part.with_name(name))
        return wait_for(lambda: plant.summary().signal_s and plant.summary().velocity_mm_s)

    (plant.folder / "inbox").mkdir()
    plant.start({"pump": {"source": INBOX, "rate": RATE_HZ, "unit": "g", "scale": 0.01}})
    first = save("1.csv", "mV", 1000)
    plant.stop()
    (plant.folder / "inbox" / "1.csv").unlink()
    plant.start()
    assert save("2.csv", "V", 1) == pytest.approx(first, rel=0.05)
    assert plant.agent._fleet["pump"].learning.learner.facts.scale_per == "mV"
