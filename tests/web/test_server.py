import csv
import io
import socket
import stat
import threading
from contextlib import ExitStack, suppress

import numpy as np
import pytest
import soundfile
from prometheus_client.parser import text_string_to_metric_families

from edge_agent.daemon import loop_control
from edge_agent.recordings import tagged_wav
from edge_agent.signal import NO_CONTEXT, Channel, Stream
from edge_agent.web.client import NotRunningError
from edge_agent.web.exports import LISTENING_PEAK, LISTENING_RATE_HZ, audible
from edge_agent.web.server import MAX_CONNECTIONS, WebServer
from tests.support.agent import RATE_HZ
from tests.support.broker import free_port, wait_for
from tests.support.web import fetch

PUMP = "/api/machines/pump"


def rows(answer):
    return list(csv.DictReader(io.StringIO(answer.body.decode("utf-8-sig"), newline="")))


def test_a_taken_port_stops_nothing_and_is_tried_again(start):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        port = squatter.getsockname()[1]
        site = start(web={"port": port})
        site.raise_fault()
        assert any(f"port {port}" in problem for problem in site.client.status().problems)
    assert fetch(wait_for(lambda: site.agent.web.url), "/api/machines").json[0]["state"] == "warning"
    wait_for(lambda: not site.client.status().problems)


def test_commands_work_with_the_page_off_from_a_deep_folder(start, tmp_path):
    state_dir = tmp_path / ("deep" * 40)
    site = start(web={"enabled": False}, state_dir=state_dir)
    assert site.url is None
    assert site.client.status().agent == "test"
    assert stat.S_IMODE((state_dir / "agent.sock").stat().st_mode) == 0o660


def test_closing_frees_the_port_and_the_socket_despite_an_idle_visitor(start):
    port = free_port()
    site = start(web={"port": port})
    config = site.agent.config
    assert fetch(site.url, "/health").status == 200
    with socket.create_connection(("127.0.0.1", port), timeout=10) as visitor:
        site.agent.web.close()
        with suppress(ConnectionResetError):
            assert visitor.recv(1) == b""
        with pytest.raises(NotRunningError):
            site.client.status()
        site.agent.web = WebServer(site.agent.control, config.web, config.state_dir)
    assert fetch(wait_for(lambda: site.agent.web.url), "/health").status == 200
    assert site.client.status().machines == 1


def test_silent_visitors_neither_pile_up_nor_lock_others_out(start):
    port = free_port()
    site = start(web={"port": port})
    with ExitStack() as opened:
        first, *_ = [
            opened.enter_context(socket.create_connection(("127.0.0.1", port), timeout=60))
            for _ in range(MAX_CONNECTIONS + 1)
        ]
        assert first.recv(1) == b""
        assert fetch(site.url, "/health").status == 200


def test_health_and_metrics_fail_while_the_scoring_loop_is_stuck(start, monkeypatch):
    site = start()
    assert fetch(site.url, "/health").json == {"alive": True, "problems": []}
    released = threading.Event()
    with monkeypatch.context() as patched:
        patched.setattr(loop_control, "PATIENCE_S", 0.1)
        site.agent._inbox.call(released.wait)
        statuses = [fetch(site.url, path).status for path in ("/health", "/metrics", "/api/machines")]
        released.set()
    assert statuses == [503] * 3
    assert fetch(site.url, "/health").status == 200


def test_metrics_carry_the_machine_and_omit_what_is_not_known(start, model):
    site = start({"Kühler (Nord)": {"model": model}, "silent": {"model": model}})
    site.raise_fault("Kühler (Nord)")
    families = text_string_to_metric_families(fetch(site.url, "/metrics").body.decode())
    values = {
        (sample.name.removeprefix("stethos_"), *sorted(sample.labels.values())): sample.value
        for family in families
        for sample in family.samples
    }
    assert values["score", "Kühler (Nord)"] > values["score_limit", "Kühler (Nord)"]
    assert values["alarm_active", "Kühler (Nord)", "fault"] == 1
    assert values["alarm_unacknowledged", "Kühler (Nord)", "fault"] == 1
    assert values["alarm_active", "Kühler (Nord)", "sensor"] == 0
    assert values["signal_seconds_total", "Kühler (Nord)"] == 40
    assert values["machine_state", "silent", "waiting"] == 1
    assert values["machine_state", "normal", "silent"] == 0
    assert ("score", "silent") not in values


def test_exports_hold_the_history_and_keep_notes_from_becoming_formulas(start):
    site = start()
    site.record(seconds=80)
    site.raise_fault()
    notes = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", 'ölig, "laut"\n=1;=2']
    for note in notes:
        assert (
            fetch(site.url, f"{PUMP}/command", {"action": "label", "label": "rub", "note": note}).status
            == 200
        )

    raised, *labelled = rows(fetch(site.url, f"{PUMP}/events.csv"))
    assert (raised["state"], raised["label"]) == ("raised", "rub")
    assert [row["note"] for row in labelled] == [*(f"'{note}" for note in notes[:-1]), notes[-1]]

    points = fetch(site.url, f"{PUMP}/history").json
    scores = [float(row["score"]) for row in rows(fetch(site.url, f"{PUMP}/history.csv"))]
    assert scores == pytest.approx([point["score"] for point in points], abs=1e-4)
    assert min(scores) < site.summary().score_limit < max(scores)
    assert 0 < len(fetch(site.url, f"{PUMP}/history?span_s=5").json) < len(points)


def test_a_clip_downloads_as_it_was_measured(start):
    site = start()
    site.raise_fault()
    path = f"{PUMP}/episodes/{site.alarm().episode}/clip.wav"
    wait_for(lambda: fetch(site.url, path).status == 200)
    clip, rate_hz = soundfile.read(io.BytesIO(fetch(site.url, path).body))
    recorded, _ = soundfile.read(site.folder / "in/pump/0.wav")
    assert rate_hz == RATE_HZ
    assert len(clip) >= RATE_HZ
    assert clip.tobytes() in recorded.tobytes()


@pytest.mark.parametrize("amplitude", [1e-4, 50.0])
def test_the_chosen_channel_is_made_audible_at_any_level_and_rate(tmp_path, amplitude):
    tones = np.sin(2 * np.pi * np.arange(800)[:, None] / 800 * [50, 200])
    with tagged_wav.writing(tmp_path / "clip.wav", Stream(800, (Channel(2), Channel(5))), NO_CONTEXT) as file:
        file.write(amplitude * (tones + 9))
    sound, rate_hz = soundfile.read(io.BytesIO(audible(tmp_path / "clip.wav", 5)))
    assert rate_hz == LISTENING_RATE_HZ
    assert np.abs(sound).max() == pytest.approx(LISTENING_PEAK, abs=0.01)
    assert np.abs(np.fft.rfft(sound)).argmax() == 200
