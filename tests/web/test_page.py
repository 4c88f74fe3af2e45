"""The page in a real Chromium, against a real agent."""

import signal
import sqlite3
from contextlib import closing, contextmanager

import soundfile
from playwright.sync_api import expect

from edge_agent.control import Acknowledge, LearnBaseline, RevertBaseline
from tests.support.agent import RATE_HZ, RunningAgent, hum, write_wav
from tests.support.broker import free_port, wait_for
from tests.support.machine import at_rest
from tests.support.machine import pump as simulated_pump
from tests.support.web import Site, page_url

MARKUP = '<img src=x onerror="alert(1)"> & <b>bold</b>'
CHARTS = {
    "Envelope": "Envelope spectrum",
    "Waveform": "Waveform",
    "Waterfall": "Waterfall",
    "Bands": "Spectrogram",
}
BEARING = {"rpm": 1500, "bearing": {"elements": 9, "element": 7.94, "pitch": 39.04}}


@contextmanager
def frozen(page, url):
    """The page goes on showing what it last heard, as it does between two refreshes."""
    heard = page.request.get(url)
    page.route(heard.url, lambda route: route.fulfill(response=heard))
    yield
    page.unroute(heard.url)


def wait_for_refreshes(page):
    for _ in range(2):
        page.wait_for_event("requestfinished", lambda request: request.url.endswith("/api/status"))


def test_an_alarm_arrives_and_is_examined_acknowledged_and_labelled(tmp_path, model, visit):
    pump = "Kühler (Nord)"
    watched = {"model": model, "unit": "g", "keep_waveform": True}
    site = Site(tmp_path, {"fan": watched, pump: watched | BEARING})
    with RunningAgent(site.config) as agent:
        page = visit(page_url(agent))
        expect(page.locator("a.row .badge")).to_have_text(["waiting", "waiting"])
        site.record("fan")
        site.record(pump)
        expect(page.locator("a.row .badge")).to_have_text(["normal", "normal"])

        site.raise_fault(pump)
        expect(page.locator("a.row .name")).to_have_text([pump, "fan"])
        expect(page.locator("a.row").first).to_contain_text("unacknowledged")
        page.get_by_role("link", name=pump).click()
        for chart in ("Score", "Spectrum"):
            expect(page.get_by_role("img", name=chart, exact=True)).to_be_visible()
        page.get_by_role("img", name="Spectrum", exact=True).hover()
        expect(page.get_by_text("dB against baseline")).to_be_visible()
        for tab, chart in CHARTS.items():
            page.get_by_role("button", name=tab, exact=True).click()
            expect(page.get_by_role("img", name=chart, exact=True)).to_be_visible()

        episode = page.locator(".episode")
        episode.locator("summary").click()
        band = site.alarm(name=pump).evidence["bands"][0]
        expect(episode.locator(".terms")).to_contain_text(f"+{band['change_db']} dB")
        episode.get_by_role("button", name="Listen").click()
        wait_for(lambda: page.locator("audio").evaluate("audio => audio.duration > 1"), "a playable clip")
        with page.expect_download() as download:
            episode.get_by_role("link", name="Download WAV").click()
        assert soundfile.info(download.value.path()).samplerate == RATE_HZ

        fault = page.get_by_role("group", name="fault alarm")
        fault.get_by_role("textbox", name="Note").fill(MARKUP)
        wait_for_refreshes(page)
        page.keyboard.type("!")
        fault.get_by_role("button", name="Acknowledge").click()
        expect(fault.locator(".tag")).to_have_text("acknowledged")
        expect(fault.get_by_role("status")).to_be_focused()
        expect(episode.locator(".events")).to_contain_text(f"Acknowledged: {MARKUP}!")

        episode.locator("summary").click()
        expect(page.locator("audio")).to_have_count(0)
        episode.locator("summary").click()
        episode.get_by_label("Label").fill("loose foot")
        episode.get_by_role("button", name="Save label").click()
        expect(episode.locator(".tag.label")).to_have_text("loose foot")

        agent.stop(signal.SIGKILL)
        agent.start()
        page.goto(page_url(agent))
        page.get_by_role("link", name=pump).click()
        expect(fault.locator(".tag")).to_have_text("acknowledged")
        expect(episode.locator(".tag.label")).to_have_text("loose foot")


def test_nothing_stays_green_when_the_agent_freezes_or_dies(tmp_path, model, visit):
    site = Site(tmp_path, {"pump": {"model": model}}, web={"port": free_port()})
    with RunningAgent(site.config) as agent:
        site.record()
        pages = [visit(page_url(agent) + view) for view in ("", "#machine=pump")]

        def expect_all(state):
            for page in pages:
                expect(page.locator(".badge")).to_have_text(state)
                expect(page.get_by_text("No answer from the agent")).to_have_count(int(state == "unknown"))
                expect(page.locator("[data-state=normal]").first).to_have_count(int(state == "normal"))

        expect_all("normal")
        agent.process.send_signal(signal.SIGSTOP)
        expect_all("unknown")
        agent.process.send_signal(signal.SIGCONT)
        expect_all("normal")
        agent.stop(signal.SIGKILL)
        expect_all("unknown")


def test_an_escalation_that_comes_while_a_note_is_typed_is_not_acknowledged(start, visit):
    site = start()
    site.raise_fault()
    page = visit(f"{site.url}#machine=pump")
    alarm = page.get_by_role("group", name="fault alarm")
    alarm.get_by_label("Note").first.fill("only a warning")
    site.record(loudness=6)
    expect(alarm).to_contain_text("critical")
    alarm.get_by_role("button", name="Acknowledge").click()
    expect(alarm.get_by_role("alert")).to_contain_text("has news since")
    assert site.alarm().phase == "unacknowledged"
    alarm.get_by_role("button", name="Acknowledge").click()
    wait_for(lambda: site.alarm().phase == "acknowledged")
    assert site.agent.control.events("pump")[-1].evidence["note"] == "only a warning"


def test_of_two_people_at_once_the_second_is_told_and_loses_no_text(start, visit):
    site = start()
    site.raise_fault()
    first, second = (visit(f"{site.url}#machine=pump") for _ in range(2))
    alarms = [page.get_by_role("group", name="fault alarm") for page in (first, second)]
    alarms[1].get_by_label("Note").fill("ดูแล้ว")
    second.reload()
    expect(alarms[1].get_by_label("Note")).to_have_value("ดูแล้ว")
    with frozen(second, f"{site.url}api/machines/pump"):
        alarms[0].get_by_role("button", name="Acknowledge").click()
        expect(alarms[0].locator(".tag")).to_have_text("acknowledged")
        alarms[1].get_by_role("button", name="Acknowledge").click()
        expect(alarms[1].get_by_role("alert")).to_contain_text("acknowledged or shelved meanwhile")
    expect(alarms[1].locator(".tag")).to_have_text("acknowledged")
    expect(alarms[1].get_by_role("alert")).to_be_visible()
    alarms[1].get_by_role("button", name="Add note").click()
    expect(alarms[1].get_by_label("Note")).to_have_value("")

    episodes = [page.locator(".episode") for page in (first, second)]
    for episode, label in zip(episodes, ("ढीला पेंच", "เพลาคด"), strict=True):
        episode.locator("summary").click()
        episode.get_by_label("Label").fill(label)
    expect(episodes[0].locator(".events")).to_contain_text("Noted: ดูแล้ว")
    episodes[0].get_by_role("button", name="Save label").click()
    expect(episodes[0].locator(".tag.label")).to_have_text("ढीला पेंच")
    episodes[1].get_by_role("button", name="Save label").click()
    expect(episodes[1].get_by_role("alert")).to_contain_text("labelled as ढीला पेंच meanwhile")
    expect(episodes[1].get_by_label("Label")).to_have_value("เพลาคด")
    episodes[1].get_by_role("button", name="Remove label").click()
    expect(episodes[1].locator(".tag.label")).to_have_count(0)


def test_a_change_of_baseline_says_what_it_does_and_happens_once(start, visit):
    site = start()
    site.record()
    page = visit(f"{site.url}#machine=pump")
    baseline = page.get_by_role("region", name="Baseline")

    def change(title, promise, *, then):
        baseline.get_by_role("button", name=f"{title}…").click()
        expect(baseline).to_contain_text(promise)
        baseline.get_by_role("button", name=title, exact=True).dblclick(delay=60)
        expect(baseline.locator(".outcome")).to_contain_text(then)

    expect(baseline.locator("dd").first).to_contain_text("the config's model, saved")
    site.client.command("pump", LearnBaseline(seconds=60))
    site.record(seconds=70)
    expect(baseline.locator("dd").first).to_contain_text("learned live")
    change("Mark as repaired", "alarms of pump are closed", then="The case was closed")
    change("Stop learning", "stays in use", then="Learning was stopped")
    assert site.client.machine("pump").model.origin == "learned"

    baseline.get_by_role("button", name="Go back…").click()
    expect(baseline).to_contain_text("It goes back to: the config's model")
    site.client.command("pump", RevertBaseline())
    baseline.get_by_role("button", name="Go back", exact=True).click()
    expect(baseline.get_by_role("alert")).to_contain_text("changed since you looked")
    changes = [each.change for each in site.client.machine("pump").baseline_changes]
    assert changes == ["learning", "learned", "repaired", "stopped", "reverted"]


def test_no_alarm_hides_another_and_what_awaits_a_person_comes_first(start, model, visit):
    shaky = {"model": model, "unit": "g", "vibration": {"warning": 0.3, "critical": 0.6}}
    plain = {"model": model}
    site = start(
        {"read": plain, "unread": plain, "gone": plain, "idle": plain, "deaf": shaky | {"asset": "Line 1"}}
    )
    for name in ("read", "unread", "gone", "idle"):
        site.raise_fault(name)
    for name in ("read", "idle"):
        site.client.command(name, Acknowledge())
    site.record("gone", seconds=150)
    write_wav(site.folder / "in/idle/rest.wav", at_rest(40))
    site.record("deaf", loudness=10)
    site.record("deaf", loudness=0)
    wait_for(lambda: site.summary("idle").stopped)

    page = visit(site.url)
    rows, names = page.locator("a.row"), page.locator("a.row .name")
    expect(names).to_have_text(["deaf", "unread", "gone", "read", "idle"])
    expect(rows.first.locator(".open b")).to_have_text(["Fault, critical", "Vibration, critical", "Sensor"])
    expect(rows.first.locator(".badge")).to_have_text(["critical", "sensor"])
    expect(rows.first.locator(".age")).not_to_contain_text("live")
    expect(rows.first).to_contain_text("Reported")
    expect(page.locator(".asset > header")).to_contain_text("Line 1Action:")
    expect(rows.last.locator(".badge")).to_have_text(["warning", "stopped"])
    expect(page.locator("[data-state=normal]")).to_have_count(0)
    page.get_by_role("button", name="3 to acknowledge").click()
    expect(names).to_have_text(["deaf", "unread", "gone"])
    page.get_by_role("button", name="1 dead sensor").click()
    expect(names).to_have_text(["deaf"])


def test_a_wrong_token_gets_a_page_and_a_reload_withdraws_the_old_one(start, tmp_path, visit):
    (tmp_path / "token").write_text("old")
    site = start(web={"port": 0, "token_file": "token"})
    wrong = visit(site.url, http_credentials={"username": "", "password": "guess"})
    expect(wrong.get_by_role("heading")).to_have_text("The token is missing or wrong")
    page = visit(site.url, http_credentials={"username": "", "password": "old"})
    expect(page.locator("a.row")).to_have_count(1)

    (tmp_path / "token").write_text("new")
    site.agent.reload(site.config)
    expect(page.get_by_role("alert")).to_contain_text("sign in again")
    expect(page.locator("a.row")).to_have_count(0)
    expect(visit(site.url.replace("//", "//anyone:new@")).locator("a.row")).to_have_count(1)


def test_a_history_that_cannot_be_read_does_not_hide_the_alarms(start, visit):
    site = start()
    site.raise_fault()
    assert site.agent.control.history("pump")
    with closing(sqlite3.connect(site.folder / "state/history.db")) as database:
        database.execute("DROP TABLE points")
    page = visit(f"{site.url}#machine=pump")
    expect(page.get_by_text("What could be read of it is kept")).to_be_visible()
    expect(page.get_by_role("button", name="Acknowledge")).to_be_visible()


def test_a_dead_sensor_and_a_stopped_machine_do_not_look_healthy(start, model, visit):
    site = start({"idle": {"model": model}, "dead": {"model": model}})
    site.record("idle")
    write_wav(site.folder / "in/idle/rest.wav", at_rest(40))
    site.record("dead")
    site.record("dead", loudness=0)
    page = visit(site.url)
    expect(page.locator("a.row .badge")).to_have_text(["sensor", "stopped"])
    expect(page.locator("a.row").last).to_contain_text("Unconfirmed stop")
    expect(page.locator("a.row .score").first).to_have_text("Score–")
    expect(page.locator("[data-state=normal]")).to_have_count(0)
    page.get_by_role("link", name="dead").click()
    expect(page.get_by_text("Not live")).to_be_visible()


def test_on_a_phone_with_a_token_one_can_shelve_and_learn_and_go_back(start, tmp_path, visit):
    name = "pump" + "-with-a-long-name" * 3
    (tmp_path / "token").write_text("secret")
    site = start({name: {}}, web={"port": 0, "token_file": "token"})
    page = visit(
        f"{site.url}#machine={name}",
        viewport={"width": 360, "height": 700},
        http_credentials={"username": "", "password": "secret"},
    )
    sensor = page.get_by_role("group", name="sensor alarm")
    sensor.get_by_text("Shelve…").click()
    sensor.get_by_label("Shelve for").select_option("for 7 days")
    sensor.get_by_label("Note").fill("new cable")
    assert sensor.get_by_label("Note").bounding_box()["width"] > 280
    sensor.get_by_role("button", name="Shelve").click()
    expect(sensor).to_contain_text("shelved until")
    expect(sensor).to_contain_text("Shelf note: new cable")
    expect(page.get_by_role("region", name="Alarm log")).to_contain_text("new cable")
    sensor.get_by_role("button", name="Unshelve").click()
    expect(sensor).to_contain_text("not raised")

    baseline = page.get_by_role("region", name="Baseline")
    baseline.get_by_text("Learn a baseline…").click()
    baseline.get_by_label("Learn from").select_option("learn from 2 minutes")
    baseline.get_by_role("button", name="Learn a baseline", exact=True).click()
    expect(page.locator(".headline .badge")).to_have_text("learning")
    wait_for_refreshes(page)
    site.record(name, seconds=60)
    expect(baseline).to_contain_text("50%, 1 min of running to go")
    site.record(name, seconds=70)
    expect(baseline).to_contain_text("learned live")
    assert page.evaluate("document.documentElement.scrollWidth") == 360

    baseline.get_by_text("Go back…").click()
    baseline.get_by_role("button", name="Go back", exact=True).click()
    expect(baseline.locator("dd").first).to_have_text("none")


def test_five_hundred_machines_can_be_counted_and_filtered(start, tmp_path, model, visit):
    write_wav(tmp_path / "hum.wav", hum(1))
    resting = {"source": {"kind": "files", "path": "hum.wav"}}
    site = start({f"fan-{number}": resting for number in range(499)} | {"pump": {"model": model}})
    site.raise_fault()
    page = visit(site.url)
    names = page.locator("a.row .name")
    expect(page.locator(".count")).to_have_text(["1 to acknowledge", "1 warning", "499 unjudged"])
    expect(names.first).to_have_text("pump")
    # News changes the rows' heights, and the browser then scrolls to make up for it.
    with frozen(page, f"{site.url}api/plant"):
        page.reload()
        page.get_by_role("button", name="Show all 500").click()
        expect(names).to_have_count(500)
        names.nth(300).scroll_into_view_if_needed()
        scrolled_px = page.evaluate("scrollY")
        names.nth(300).click()
        expect(page.locator(".headline")).to_be_visible()
        page.go_back()
        wait_for(lambda: page.evaluate("scrollY") == scrolled_px > 0, "the scroll position")

    page.get_by_role("searchbox").fill("FAN-49")
    expect(names).to_have_count(10)
    page.get_by_role("searchbox").fill("")
    page.get_by_role("button", name="1 warning").click()
    expect(names).to_have_text(["pump"])


def test_a_link_to_a_machine_that_is_gone_says_so(start, visit):
    page = visit(f"{start().url}#machine=<b>fan")
    expect(page.get_by_role("alert")).to_contain_text("<b>fan")
    assert "No connection" not in page.title()


def test_a_likely_fault_is_shown_with_its_action_and_indicators(tmp_path, visit):
    site = Site(tmp_path, {"pump": {"unit": "g", "rpm": 1480}})
    write_wav(tmp_path / "in" / "pump" / "1.wav", simulated_pump(40, first=6))
    with RunningAgent(site.config) as agent:
        page = visit(page_url(agent))
        page.get_by_role("link", name="pump").click()
        panel = page.locator("section", has=page.get_by_role("heading", name="Condition"))
        expect(panel).to_contain_text("1× is 6 mm/s. Look for deposits")
        panel.get_by_text("Indicators at 1,482 rpm").click()
        panel.get_by_role("row", name="Kurtosis").get_by_role("button").click()
        expect(page.get_by_role("img", name="Kurtosis, channel 1")).to_be_visible()
