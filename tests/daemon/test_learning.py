"""What a live baseline takes in, and what it keeps across a restart. Simulated signal."""

import numpy as np
import pytest

from edge_agent.daemon import views
from edge_agent.learning import learner
from edge_agent.learning.windowing import with_best_window
from edge_agent.signal import Stream
from tests.support.live import Live
from tests.support.machine import MONO, RATE_HZ, at_rest, learned, running, strikes


def progress(live):
    learning = live.summary.learning
    return learning.done_s, learning.wanted_s


@pytest.mark.parametrize("modelled", [True, False])
def test_only_running_time_is_learned(tmp_path, modelled):
    live = Live(tmp_path, learned(running(60, seed=100)) if modelled else None)
    live.play(running(5))
    live.play(at_rest(5))
    live.learn(60)
    live.play(at_rest(100, seed=1))
    assert (progress(live), live.summary.learning.paused) == ((0, 60), True)
    live.play(running(30, seed=2))
    live.play(at_rest(30, seed=3))
    live.play(np.full((10 * RATE_HZ, 1), np.nan, np.float32))
    assert progress(live) == (30, 60)
    assert np.ptp(live.machine.learning.learner.heard().features.mean(axis=1)) < 2


@pytest.mark.parametrize(("how", "least_s"), [("restart", 95), ("crash", 85)])
def test_progress_survives_a_restart(tmp_path, how, least_s):
    live = Live(tmp_path)
    live.learn(120)
    live.play(running(95))
    getattr(live, how)()
    done_s, _ = progress(live)
    assert least_s <= done_s <= 95
    live.play(running(120 - done_s, seed=1))
    heard = live.machine.learning.learner.heard()
    assert (heard.window_count, heard.envelope is None) == (120, False)


@pytest.mark.parametrize("mishap", ["a damaged file", "another scale"])
def test_progress_that_cannot_be_used_begins_again_and_says_so(tmp_path, mishap):
    live = Live(tmp_path)
    live.learn(120)
    live.play(running(30))
    live.restart()
    if mishap == "a damaged file":
        (tmp_path / "models/learning.features.npz").write_bytes(b"junk")
    else:
        live.reload(scale=2)
    live.crash()
    assert progress(live) == (0, 120)
    assert "begun again" in views.problems(live.machine)[0]


@pytest.mark.parametrize(("asked_s", "bursts"), [(600, 20), (8 * 3600, 48)])
def test_sparse_snapshots_count_by_the_clock_and_the_estimate_says_how_long(tmp_path, asked_s, bursts):
    live = Live(tmp_path, every=600)
    live.learn(asked_s)
    for seed in range(bursts):
        assert progress(live) == (pytest.approx(600 * seed), pytest.approx(600 * bursts))
        live.burst(running(1, seed=seed))
    assert live.machine.learning.progress.is_complete


def test_files_whose_rates_differ_a_little_are_learned_together(tmp_path):
    live = Live(tmp_path, every=10)
    live.learn(600)
    for seed in range(10):
        live.stream = Stream(RATE_HZ + seed % 3 * 4, MONO.channels)
        live.burst(running(1, seed=seed))
    assert live.machine.learning.progress.windows == 10


def test_long_learning_is_thinned_evenly_and_strokes_can_still_be_pooled(tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "MOST_WINDOWS", 480)
    live = Live(tmp_path)
    live.learn(1500)
    live.play(running(1500) + strikes(1500, 0.4, strength=3))
    heard = live.machine.learning.learner.heard()
    assert 240 <= heard.window_count < 480
    assert np.histogram(heard.recordings[0].times_s, 3)[0].min() >= 120
    assert with_best_window(heard).front_end.window_s == 10
