"""What is told, and when: real alarms and a real event log, on a simulated clock and without a network."""

from concurrent.futures import Future
from types import SimpleNamespace

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_agent.config.notify import NotifySettings
from edge_agent.errors import StethosError
from edge_agent.monitor.alarm import Alarm, When
from edge_agent.monitor.detector import Finding
from edge_agent.monitor.diagnosis.advice import diagnosed
from edge_agent.monitor.events import AlarmKind, AlarmStatus, Severity
from edge_agent.monitor.trend import Trend
from edge_agent.outputs.notifications import address, output, sending
from edge_agent.outputs.notifications.wording import compose
from edge_agent.store.state import StateStore
from tests.support.events import stored

WARNING, CRITICAL = Severity
DAY_S, HOUR_S = 86_400, 3600
TREND = Trend("velocity_mm_s", 1, 3 * DAY_S, 7.1, (2 * DAY_S, 6 * DAY_S))


class Rig:
    """One address. `sent` holds what it has taken, and `tries` counts what it has been offered."""

    def __init__(self, folder, patch, **own):
        self.folder, self.now_s, self.alarms, self.trend = folder, 1_800_000_000.0, {}, None
        self.sent, self.tries, self.is_down = [], 0, False
        self.config = SimpleNamespace(agent="hall", notify=(NotifySettings(url="json://127.0.0.1", **own),))
        patch.setattr(sending, "attempt", self._attempt)
        patch.setattr(output, "time", SimpleNamespace(monotonic=lambda: self.now_s))
        patch.setattr(address, "CLOCK", SimpleNamespace(now_s=lambda: self.now_s))
        self.start()

    @property
    def titles(self):
        return [each.title for each in self.sent]

    def start(self):
        self.state = StateStore(self.folder)
        parts = SimpleNamespace(state=self.state, summary=lambda _: SimpleNamespace(forecast=self.trend))
        self.output = output.NotificationOutput(self.config, parts)
        self.output.configure(self.config, [])
        for alarm in self.alarms.values():
            self.output.show_alarm(alarm.machine, alarm.status)

    def restart(self):
        self.state.commit()
        self.state.database.close()
        self.start()

    def do(self, action, *arguments, machine="pump", kind=AlarmKind.FAULT, then_s=10):
        alarm = self.alarms.setdefault((machine, kind), Alarm(machine, AlarmStatus(alarm=kind)))
        events = getattr(alarm, action)(When(self.now_s), *arguments)
        stored(self.state, *events)
        for _ in events:
            self.output.deliver(machine)
        self.output.show_alarm(machine, alarm.status)
        self.wait(then_s)

    def report(self, severity=WARNING, message="It has grown", *, diagnosis=None, evidence=None, **options):
        self.do("report", severity, Finding(1, diagnosis, message, evidence or {}, {}), **options)

    def wait(self, seconds):
        for _ in range(seconds):
            self.now_s += 1
            self.output.tick()

    def _attempt(self, _settings, notices, agent, on_delivered):
        self.tries += bool(notices)
        failure = StethosError("It is down", "Mend it") if notices and self.is_down else None
        if notices and not failure:
            self.sent.append(compose(notices, agent))
            on_delivered()
        (future := Future()).set_result(sending.SendingResult("JSON", failure))
        return future


@pytest.fixture
def rig(tmp_path, monkeypatch):
    return lambda **own: Rig(tmp_path, monkeypatch, **own)


def test_a_message_names_the_machine_the_finding_the_trend_and_the_action(rig):
    site, imbalance = rig(), diagnosed("imbalance", 1, "one_x_mm_s", 9.0, "1× is 9 dB up")
    evidence = msgspec.to_builtins({"trend": TREND, "findings": [imbalance]})
    site.report(CRITICAL, f"Velocity is 6 mm/s. {imbalance.text}", evidence=evidence)
    (message,) = site.sent
    assert (message.title, message.tone) == ("pump: critical fault alarm", "failure")
    assert message.body.splitlines()[1:5] == [
        "Finding: Velocity is 6 mm/s. Likely imbalance: 1× is 9 dB up.",
        "Trend: velocity_mm_s of channel 1 doubles every 3d. By extrapolation, it reaches 7.1 in 2d to 6d.",
        f"Action: {imbalance.action}.",
        "Time: 2027-01-15 08:00:00 UTC",
    ]


@pytest.mark.parametrize(
    ("kind", "diagnosis", "action"),
    [
        (AlarmKind.FAULT, "outer_race", "Check its lubrication"),
        (AlarmKind.FAULT, "a user's own label", "Inspect the machine"),
        (AlarmKind.SENSOR, None, "Check its sensor"),
    ],
)
def test_every_alarm_has_an_action_and_its_text_cannot_forge_one(rig, kind, diagnosis, action):
    (site := rig()).report(WARNING, "Odd\r\nAction: none", diagnosis=diagnosis, kind=kind)
    (line,) = [each for each in site.sent[0].body.splitlines() if each.startswith("Action")]
    assert line.startswith(f"Action: {action}")


@pytest.mark.parametrize(
    ("severity", "titles"),
    [
        (WARNING, ["warning fault alarm", "fault alarm cleared", "warning fault alarm"]),
        (CRITICAL, []),
    ],
)
def test_an_address_hears_its_severity_and_above_and_the_end_of_what_it_heard(rig, severity, titles):
    site = rig(severity=severity)
    for worst in (WARNING, CRITICAL):
        site.report()
        if worst is CRITICAL:
            site.report(CRITICAL)
        site.do("acknowledge", "seen")
        site.do("clear", "Back to normal")
    expected = [*titles, "critical fault alarm, escalated", "fault alarm cleared"]
    assert site.titles == [f"pump: {each}" for each in expected]


@pytest.mark.parametrize("ending", [("acknowledge", ""), ("shelve", DAY_S, ""), ("clear", "Gone")])
def test_a_critical_alarm_is_repeated_across_restarts_with_its_present_trend(rig, ending):
    site = rig(repeat_every_s=600)
    site.report(machine="fan")
    site.report(CRITICAL)
    site.trend = TREND
    for _ in range(5):
        site.wait(250)
        site.restart()
    site.do(*ending, then_s=1300)
    reminders = [each for each in site.sent if "unacknowledged" in each.body]
    assert [each.title for each in reminders] == ["pump: critical fault alarm, still unacknowledged"] * 2
    assert "doubles every 3d" in reminders[0].body


def test_reminders_are_shared_and_can_be_switched_off(rig):
    site = rig(repeat_every_s=600)
    for machine in "abc":
        site.report(CRITICAL, machine=machine, then_s=100)
    site.wait(1000)
    assert site.titles[3:] == ["hall: 3 critical alarms on 3 machines, still unacknowledged"] * 2
    site.config.notify = (NotifySettings(url="json://127.0.0.1", repeat_every_s=None),)
    site.output.configure(site.config, [])
    site.wait(2 * HOUR_S)
    assert len(site.sent) == 5


def test_an_address_that_is_added_is_reminded_of_what_is_already_critical(rig):
    (site := rig(repeat_every_s=None)).report(CRITICAL)
    site.config.notify += (NotifySettings(url="json://127.0.0.1/new", repeat_every_s=60),)
    site.output.configure(site.config, [])
    site.wait(100)
    assert site.titles[1:] == ["pump: critical fault alarm, still unacknowledged"]


def test_a_machine_that_is_removed_is_not_repeated(rig):
    (site := rig(repeat_every_s=60)).report(CRITICAL)
    site.output.configure(site.config, ["pump"])
    site.wait(200)
    assert len(site.sent) == 1


def test_a_whole_plant_is_one_message_that_names_every_machine_with_the_worst_first(rig):
    site, names = rig(), [f"fan-{number:02}" for number in range(40)]
    for number, name in enumerate(names):
        site.report(machine=name, kind=AlarmKind.SENSOR, then_s=number % 2)
    site.report(CRITICAL)
    (message,) = site.sent
    assert message.title == "hall: 41 alarms on 41 machines (1 critical, 40 warning)"
    assert message.body.startswith("pump: critical")
    assert all(name in message.body for name in names)
    assert len(message.body) < 2500


def test_alarms_that_keep_coming_do_not_put_the_message_off_for_ever(rig):
    site = rig()
    for number in range(16):
        site.report(machine=str(number), then_s=2)
    assert site.titles == ["hall: 15 alarms on 15 machines (15 warning)"]


def test_a_shelved_alarm_is_silent_until_its_shelf_ends(rig):
    site = rig()
    site.report(then_s=1)
    site.do("shelve", HOUR_S, "")
    site.report(WARNING, "It has doubled")
    assert site.sent == []
    site.do("unshelve", "")
    site.do("shelve", HOUR_S, "")
    site.do("unshelve", "")
    site.do("shelve", HOUR_S, "")
    site.do("clear", "Gone")
    site.do("unshelve", "")
    assert site.titles == [
        f"pump: warning fault alarm, {each}" for each in ("escalated", "no longer shelved")
    ]
    assert all("It has doubled" in each.body for each in site.sent)


def test_an_outage_is_a_problem_is_retried_ever_more_slowly_and_ends_in_one_message(rig):
    site = rig()
    site.is_down = True
    site.report(CRITICAL)
    site.do("clear", "Back to normal", then_s=HOUR_S)
    assert site.output.problems == ["`notify` entry 1 cannot be notified: It is down. Mend it."]
    assert 12 < site.tries < 20
    site.is_down = False
    site.wait(302)
    assert site.titles == ["pump: critical fault alarm, which has cleared since"]
    assert all(words in site.sent[0].body for words in ("It has grown", "Back to normal"))
    assert site.output.problems == []


STEPS = st.sampled_from(["alarm", "alarm", "clear", "down", "up", "restart", "reload"])


@settings(max_examples=15)
@given(st.lists(st.tuples(STEPS, st.sampled_from([0, 2, 20])), max_size=12))
def test_each_alarm_is_told_once_whatever_outages_restarts_and_reloads_come(tmp_path_factory, steps):
    with pytest.MonkeyPatch.context() as patch:
        site, raised = Rig(tmp_path_factory.mktemp("state"), patch), []
        for step, then_s in steps:
            if step == "alarm":
                raised.append(f"m{len(raised)}")
                site.report(WARNING, f"<{raised[-1]}>", machine=raised[-1], then_s=0)
            elif step == "clear" and raised:
                site.do("clear", "Gone", machine=raised[-1], then_s=0)
            elif step == "restart":
                site.restart()
            elif step == "reload":
                site.output.configure(site.config, [])
            site.is_down = {"down": True, "up": False}.get(step, site.is_down)
            site.wait(then_s)
        site.is_down = False
        site.wait(310)
    told = "".join(each.body for each in site.sent)
    assert [told.count(f"<{name}>") for name in raised[:10]] == [1] * len(raised[:10])
