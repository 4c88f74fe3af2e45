"""Stored spectra, of a simulated machine."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

from edge_agent.asset import Asset, Facts
from edge_agent.config.settings import StorageSettings
from edge_agent.monitor.events import AlarmKind, Transition
from edge_agent.monitor.settings import AlarmSettings
from edge_agent.pipeline import Pipeline
from edge_agent.pipeline.capture import Capture, Excerpt
from edge_agent.signal import Block, Gap
from edge_agent.store.feature_buffer import FeatureBuffer
from edge_agent.store.machine_evidence import MachineEvidence
from edge_agent.store.pending_capture import PendingCapture
from edge_agent.store.spectra import SpectraStore
from edge_agent.store.storage import Storage
from tests.support.agent import an_event
from tests.support.broker import wait_for
from tests.support.machine import IN_G, RATE_HZ, shaking

DAY_S = 86_400
SAMPLES = shaking(4, 2.0, 50)


def new_pipeline():
    return Pipeline("pump", None, Asset.of(Facts(unit="g")), AlarmSettings())


def excerpt_at(time_s, samples=SAMPLES, *, with_waveform=False):
    (pipeline := new_pipeline()).feed(Block(IN_G, SAMPLES, 0.0))
    return Excerpt(IN_G, [samples], time_s, 3000.0, None, True, pipeline.spectra(), with_waveform)


def test_weeks_of_spectra_stay_within_the_quota_and_reach_back(tmp_path):
    store, excerpt = SpectraStore(tmp_path), excerpt_at(0.0)
    store.quota_bytes = 1e6
    for machine in ("renamed", "pump"):
        for time_s in range(0, 30 * DAY_S, DAY_S // 3):
            store.add(machine, PendingCapture(excerpt._replace(time_s=float(time_s))))
            store.save()
    assert sum(each.stat().st_size for each in tmp_path.iterdir()) <= 1e6
    waterfall = store.waterfall("pump", 1)
    assert waterfall.times_s[-1] - waterfall.times_s[0] > 21 * DAY_S
    assert waterfall.times_s == sorted(set(waterfall.times_s))
    assert waterfall.frequencies_hz[np.argmax(waterfall.levels_db[0])] == 50
    assert store.latest("pump").time_s == waterfall.times_s[-1]


def test_damage_costs_only_the_rows_that_it_touches(tmp_path):
    store = SpectraStore(tmp_path)
    store.quota_bytes = 1e7
    for day in range(3):
        store.add("pump", PendingCapture(excerpt_at(day * DAY_S)))
    store.save()
    store.database.write(
        lambda db: db.execute(f"UPDATE spectra SET packed = x'00' WHERE time_s = {2 * DAY_S}")
    )
    assert (store.latest("pump"), store.waterfall("pump", 1).times_s) == (None, [0, DAY_S])
    store.add("pump", PendingCapture(excerpt_at(3 * DAY_S)))
    store.save()
    assert store.waterfall("pump", 1).times_s == [0, DAY_S, 3 * DAY_S]


def test_a_capture_holds_no_waveform_unless_that_is_kept_and_nothing_from_before_a_nan():
    broken = SAMPLES.copy()
    broken[2 * RATE_HZ - 1] = np.nan
    capture = Capture.of(excerpt_at(0.0, broken))
    assert (capture.step_hz, capture.channels[0].waveform) == (0.5, b"")
    kept = Capture.from_stored(Capture.of(excerpt_at(0.0, with_waveform=True)).stored())
    assert kept.channels[0].samples == pytest.approx(SAMPLES[:, 0], abs=1e-5)


def test_a_machine_of_a_large_fleet_holds_its_seconds_only_while_they_are_wanted(tmp_path):
    storage, pipeline = Storage(tmp_path), new_pipeline()
    storage.configure(StorageSettings(), machines=4000)
    evidence = MachineEvidence("pump", storage, pipeline)

    def run(from_s, seconds):
        for second in range(from_s, from_s + seconds):
            block = Block(IN_G, shaking(1, 2.0, 50, seed=second), float(second))
            evidence.observe(block, pipeline.feed(block), pipeline)

    run(0, 10)
    assert evidence.waveform.held_s <= 1
    evidence.captures.want("episode")
    run(10, 10)
    wait_for(storage.evidence.capture_path("pump", "episode").exists)
    assert Capture.from_stored(storage.evidence.capture_path("pump", "episode").read_bytes()).step_hz == 0.25
    assert evidence.waveform.held_s <= 1
    evidence.captures.watch(pipeline)
    run(20, 5)
    assert Capture.of(evidence.captures.watch(pipeline)).step_hz == 0.25
    storage.close(5)


def test_machines_that_alarm_together_gather_their_seconds_in_turn(tmp_path, monkeypatch):
    now_s = 1000.0
    for module in ("storage", "capture_taker"):
        monkeypatch.setattr(f"edge_agent.store.{module}.time", SimpleNamespace(monotonic=lambda: now_s))
    monkeypatch.setattr("edge_agent.store.storage.CAPTURE_SPACING_S", 5.0)
    storage, pipeline = Storage(tmp_path), new_pipeline()
    storage.configure(StorageSettings(), machines=4000)
    machines = {name: MachineEvidence(name, storage, pipeline) for name in ("a", "b", "c", "cleared")}
    for name, evidence in machines.items():
        evidence.captures.want(name)
    machines["cleared"].follow([an_event("cleared", state=Transition.CLEARED)], pipeline)
    for second in range(25):
        progress = pipeline.feed(block := Block(IN_G, shaking(1, 2.0, 50, seed=second), float(second)))
        for evidence in machines.values():
            evidence.observe(block, progress, pipeline)
        assert sum(each.waveform.held_s > 1 for each in machines.values()) <= 1
        now_s += 1
    storage.close(5)
    paths = [storage.evidence.capture_path(name, name) for name in machines]
    assert [Capture.from_stored(each.read_bytes()).step_hz for each in paths[:3]] == [0.25] * 3
    assert not paths[3].exists()


def test_a_disk_that_is_behind_writes_an_episodes_features_once_and_whole(tmp_path, monkeypatch):
    storage, pipeline, busy, saved = Storage(tmp_path), new_pipeline(), threading.Event(), []
    monkeypatch.setattr(storage.evidence, "save_features", lambda *given: saved.append(given[2].window_count))
    storage.disk.add("be busy", busy.wait)
    features = FeatureBuffer("pump", storage)
    for second, reading in enumerate(pipeline.feed(Block(IN_G, shaking(70, 2.0, 50), 0.0)).readings):
        features.note(reading, pipeline)
        if second == 0:
            features.open(AlarmKind.VIBRATION, "episode", Facts())
    features.close()
    busy.set()
    storage.close(5)
    assert saved == [70]


def test_streams_that_break_together_still_take_turns_for_their_captures(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_agent.store.storage.CAPTURE_SPACING_S", 500.0)
    storage, pipeline = Storage(tmp_path), new_pipeline()
    storage.configure(StorageSettings(), machines=4000)
    machines = {name: MachineEvidence(name, storage, pipeline) for name in "abc"}
    for name, evidence in machines.items():
        evidence.captures.want(name)
    for item in (Block(IN_G, shaking(1, 2.0, 50), 0.0), Gap(RATE_HZ)):
        progress = pipeline.feed(item)
        for evidence in machines.values():
            evidence.observe(item, progress, pipeline)
    storage.close(5)
    assert [storage.evidence.capture_path(name, name).exists() for name in machines] == [True, False, False]
