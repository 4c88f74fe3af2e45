import base64
import logging
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.datastructures import Headers

from edge_agent.config.settings import WebSettings
from edge_agent.web.guard import Guard
from tests.support.broker import wait_for
from tests.support.web import fetch

COMMAND = "/api/machines/pump/command"
SHELVE = {"action": "shelve", "for_s": 60}
TOKEN = "c0rrect-hörse"


def basic(password):
    return f"Basic {base64.b64encode(f'anyone:{password}'.encode()).decode()}"


def verdict(settings, **headers):
    """The status of the guard's objection, without opening a port."""
    objection = Guard(None, settings, TOKEN).objection(Headers(headers))
    return objection.status_code if objection else 200


def test_the_page_is_on_loopback_and_loads_nothing_from_elsewhere(start):
    site = start()
    page = fetch(site.url, "/")
    assert site.url.startswith("http://127.0.0.1:")
    assert page.status == 200
    policy = page.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_foreign_hosts_and_origins_are_refused_and_change_nothing(start):
    site = start(web={"port": 0, "names": ["Monitor.plant.test"]})
    for host in ("other.test", "127.0.0.1.other.test", "localhost.other.test:80", "192.0.2.1", "[", ""):
        assert fetch(site.url, "/api/machines", Host=host).status == 403, host
    for origin in ("http://other.test", "null", "http://127.0.0.1:1", f"{site.url[:-1]}.other.test"):
        assert fetch(site.url, COMMAND, SHELVE, Origin=origin).status == 403, origin
    assert fetch(site.url, COMMAND, SHELVE, Content_Type="text/plain").status == 400
    assert site.alarm().phase == "normal"

    for host in ("localhost:9000", "[::1]:9000", "monitor.plant.test"):
        assert fetch(site.url, "/api/machines", Host=host).status == 200, host
    assert fetch(site.url, COMMAND, SHELVE, Origin=site.url[:-1]).status == 200
    assert site.alarm().phase == "shelved"


def test_a_token_guards_every_path_and_is_never_logged(start, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    (tmp_path / "token").write_text(f"{TOKEN}\n")
    site = start(web={"port": 0, "token_file": "token"})
    for path in ("/", "/js/main.js", "/health", "/metrics", "/api/machines/pump/history.csv"):
        assert fetch(site.url, path).status == 401, path
        assert fetch(site.url, path, Authorization=basic(TOKEN)).status == 200, path
    assert fetch(site.url, "/health", Authorization=f"Bearer {TOKEN}".encode()).status == 200
    for wrong in ("Bearer", "Bearer c0rrect", basic(""), basic(f"{TOKEN}!"), "Basic é", "Basic a"):
        assert fetch(site.url, COMMAND, SHELVE, Authorization=wrong).status == 401, wrong
    assert site.alarm().phase == "normal"
    assert "c0rrect" not in caplog.text


def test_without_its_token_the_page_stays_closed_until_the_file_is_there(start, tmp_path):
    site = start(web={"port": 0, "token_file": "token"})
    assert site.url is None
    assert any("The page is closed" in problem for problem in site.client.status().problems)
    (tmp_path / "token").write_text(TOKEN)
    assert fetch(wait_for(lambda: site.agent.web.url), "/health").status == 401


@pytest.mark.parametrize(
    ("host", "status"),
    [("192.0.2.1:8750", 200), (socket.gethostname(), 200), ("other.test:8750", 403)],
    ids=["an address", "the computer's name", "another name"],
)
def test_a_page_on_the_network_answers_to_addresses_and_its_own_name(host, status, tmp_path):
    settings = WebSettings(host="0.0.0.0", token_file=tmp_path)
    assert verdict(settings, host=host, authorization=basic(TOKEN)) == status


@given(*[st.text(st.characters(codec="latin-1"))] * 2)
def test_no_header_gets_past_without_the_token(host, credentials):
    assert verdict(WebSettings(), host=host, authorization=credentials) in (401, 403)
    assert verdict(WebSettings(), host="localhost", authorization=f"Basic {credentials}") == 401


def test_bad_requests_get_a_cause_and_a_repair(start):
    site = start()
    for path, body, status in [
        (COMMAND, b"{", 400),
        (COMMAND, b"\xff", 400),
        (COMMAND, b'{"x":' + b"[" * 15_000, 400),
        (COMMAND, {"action": "explode"}, 400),
        (COMMAND, SHELVE | {"for_s": 1e9}, 400),
        (COMMAND, {"action": "acknowledge"}, 400),
        (COMMAND, SHELVE | {"note": "x" * 20_000}, 413),
        (COMMAND, iter([b" " * 9000] * 2), 413),
        ("/api/machines/fan/command", SHELVE, 404),
        ("/api/machines/fan/history.csv", None, 404),
        ("/api/machines/pump/history?span_s=soon", None, 400),
        ("/api/machines/pump/episodes/../clip.wav", None, 404),
    ]:
        answer = fetch(site.url, path, body)
        assert (answer.status, set(answer.json)) == (status, {"cause", "repair"}), (path, answer)
    for path in ("/../api.py", "/%2e%2e/api.py", "/%00", "/" + "x" * 5000):
        assert fetch(site.url, path).status == 404, path
