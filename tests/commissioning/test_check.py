import socket
import sys

import numpy as np
import pytest

from edge_agent.commissioning.checks import check_all
from edge_agent.config.loading import load_config
from tests.support.agent import RunningAgent, burst_machine, hum, learn_hum, write_config, write_wav
from tests.support.broker import Broker, free_port, wait_for
from tests.support.cli import refusal, stethos


def check(config, *options):
    """The exit status, and each subject's lines as "outcome text"."""
    done = stethos("check", "--config", config, *options, check=False)
    findings = {}
    for line in done.stdout.splitlines():
        outcome, subject, text = line.replace("test alarm", "test-alarm", 1).split(maxsplit=2)
        findings[subject] = f"{findings.get(subject, '')} {outcome} {text}".strip()
    return done.returncode, findings


def playing(path, **settings):
    return {"source": {"kind": "files", "path": path}, **settings}


def test_a_sound_setup_passes_and_leaves_no_state(tmp_path):
    pump = playing(write_wav(tmp_path / "hum.wav", hum(5)), model=learn_hum(tmp_path / "model"), unit="g")
    with Broker(tmp_path) as broker:
        broker.publish("plc/speed", "1480", retain=True)
        config = write_config(tmp_path, {"pump": pump | {"rpm_from": {"topic": "plc/speed"}}}, broker=broker)
        status, findings = check(config, "--seconds", 60)
    assert status == 0
    assert all(text.startswith("ok") for text in findings.values()), findings
    assert all(words in findings["pump"] for words in ("4000 Hz", "mm/s", "normal", "plc/speed says 1480"))
    assert not (tmp_path / "state").exists()


def test_each_failure_is_found_in_one_run_and_has_a_repair(tmp_path):
    good = write_wav(tmp_path / "hum.wav", hum(5))
    (tmp_path / "inbox").mkdir()
    (tmp_path / "state").touch()
    silent = {"kind": "command", "command": [sys.executable, "-c", "input()"]}
    machines = {
        "lost": playing(good, model="nowhere"),
        "flat": playing(write_wav(tmp_path / "flat.wav", np.zeros(40_000))),
        "stereo": playing(good, model=learn_hum(tmp_path / "model", channels=2)),
        "loud": playing(good, model=learn_hum(tmp_path / "quiet", loudness=0.2)),
        "unitless": playing(good, vibration="large-rigid"),
        "unplugged": {"source": {"kind": "serial", "port": "ttyUSB9"}, "rate": 100},
        "asleep": {"source": silent, "rate": 100, "every": 600},
        "empty": {"source": {"kind": "folder", "path": "inbox"}},
        "remote": burst_machine("remote"),
    }
    with socket.create_server(("127.0.0.1", 0)) as taken:
        web = {"port": taken.getsockname()[1]}
        status, findings = check(
            write_config(tmp_path, machines, mqtt={"port": free_port()}, web=web), "--seconds", 4
        )
    expected = {
        "state": ("FAILED", "Change its owner"),
        "page": ("FAILED", "another `port`"),
        "broker": ("FAILED", "Check that it runs"),
        "model": ("FAILED", "There is no model"),
        "flat": ("FAILED", "flat line"),
        "stereo": ("FAILED", "`channel`"),
        "loud": ("unproven", "If the machine is healthy"),
        "unitless": ("FAILED", "Set `unit`"),
        "unplugged": ("FAILED", "stethos devices"),
        "asleep": ("unproven", "--seconds"),
        "empty": ("unproven", "Save a recording"),
        "remote": ("unproven", "broker"),
    }
    assert status == 1
    for subject, (outcome, words) in expected.items():
        assert findings[subject].startswith(outcome), findings[subject]
        assert words in findings[subject]


def test_a_page_whose_host_is_not_found_says_so(tmp_path, monkeypatch):
    def fail(*_, **__):
        raise OSError(socket.EAI_NONAME, "Name or service not known")

    config = write_config(tmp_path, {"pump": playing(write_wav(tmp_path / "hum.wav", hum(1)))})
    monkeypatch.setattr(socket, "create_server", fail)
    results = check_all(load_config(config), seconds=1, test_alarm=False)
    assert "No such address" in next(each.text for each in results if each.subject == "page")


def test_a_wrong_config_is_one_line(tmp_path):
    config = write_config(tmp_path, {"pump": {"source": {"kind": "udp", "prot": 1}}})
    assert "prot" in refusal("check", "--config", config)


def test_beside_a_running_agent_the_test_alarm_is_marked_and_disturbs_nothing(tmp_path):
    write_wav(tmp_path / "hum.wav", hum(5))
    machines = {
        "pump": playing("hum.wav") | {"source": {"kind": "files", "path": "hum.wav", "loop": True}},
        "holds-a-port": {"source": {"kind": "udp", "port": free_port()}, "rate": 100, "every": 600},
    }
    with Broker(tmp_path) as broker:
        config = write_config(
            tmp_path, machines, broker=broker, mqtt={"client_id": "fixed"}, web={"port": free_port()}
        )
        heard = broker.subscribe("stethos/#")
        with RunningAgent(config) as agent:
            heard.wait_for("stethos/test/pump/metrics")
            status, findings = check(config, "--test-alarm")
            cleared = heard.wait_for("stethos/test/pump/event", state="cleared").json
            assert (
                heard.wait_for("stethos/test/pump/event", state="raised").json["test"]
                is cleared["test"]
                is True
            )
            assert "Stop the agent" in refusal(
                "record", "holds-a-port", "--config", config, "--out", tmp_path
            )
            assert agent.log.count("Connected") == 1
            late = broker.subscribe("stethos/#")
            retained = wait_for(lambda: [each for each in late.messages if "/pump/alarm/fault" in each.topic])
            assert retained[0].json["phase"] == "normal"
            assert not any(b"offline" in each.payload for each in heard.messages)
            assert not any(b"TEST" in each.payload for each in late.messages)
    assert status == 0, findings
    assert findings["pump"].startswith("ok")
    assert findings["holds-a-port"].startswith("unproven")


@pytest.mark.parametrize(("password", "words"), [("wrong", "refused the login"), ("right", "ACL")])
def test_a_refused_login_or_test_alarm_fails(tmp_path, password, words):
    (tmp_path / "password").write_text(password)
    with Broker(tmp_path, users={"agent": "right"}, acl="user agent\ntopic read #\n") as broker:
        login = {"username": "agent", "password_file": "password"}
        machines = {"pump": playing(write_wav(tmp_path / "hum.wav", hum(2)))}
        status, findings = check(write_config(tmp_path, machines, broker=broker, mqtt=login), "--test-alarm")
    assert status == 1
    assert words in findings["test-alarm"]
