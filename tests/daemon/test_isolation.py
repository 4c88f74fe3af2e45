"""One sensor's flood, the broker's absence and a step of the clock cost only what they touch."""

import itertools
import time

import pytest

from edge_agent import clock
from edge_agent.control import Shelve
from edge_agent.mqtt.floods import SHUT_OUT_S, FloodGuard
from tests.support.agent import burst_machine, hum
from tests.support.broker import flood, wait_for

DAY_S = 86_400


def stream(name, **settings):
    return burst_machine(name, **settings) | {"every": None}


def test_a_sensor_that_floods_the_broker_suffers_alone(plant, model):
    plant.start({"pump": stream("pump", model=model), "noisy": stream("noisy", rate=16_000)})
    seconds, began_s = 12, time.monotonic()
    with flood(plant.broker, "in/noisy"):
        for second in range(seconds):
            time.sleep(max(began_s + second - time.monotonic(), 0))
            plant.heard.publish("in/pump", hum(1, seed=second).tobytes())
        wait_for(lambda: plant.summary().signal_s == seconds, lambda: plant.summary())
    pump = plant.summary()
    assert (pump.alarms, pump.lost_samples, pump.dropped_samples) == ((), 0, 0)
    plant.wait_for_problem("in/noisy floods")
    wait_for(lambda: "floods" in (plant.control.machine("noisy").note or ""))


@pytest.mark.parametrize(
    ("rates", "keeps_up", "culprits"),
    [
        ({"noisy": 3000, "calm": 10}, False, ["noisy"]),
        ({"quick": 3000}, True, []),
        (dict.fromkeys(range(30), 200), False, []),
    ],
)
def test_only_a_topic_that_floods_is_shut_out_and_it_gets_another_chance(rates, keeps_up, culprits):
    guard = FloodGuard()
    arrivals = sorted((n / rate, str(topic)) for topic, rate in rates.items() for n in range(20 * rate))
    for time_s, topic in arrivals:
        if topic not in guard.shut_out:
            guard.count(topic, 100, time_s)
        if keeps_up:
            guard.note_caught_up()
    assert guard.readmit(20) == []
    assert guard.readmit(20 + SHUT_OUT_S) == culprits


def test_a_broker_that_is_down_is_the_cause_that_its_sensors_give(plant, monkeypatch):
    monkeypatch.setattr("edge_agent.sources.source.CONTINUOUS_SILENCE_S", 2.0)
    plant.start({"pump": stream("pump")})
    assert "No data" in plant.event(alarm="sensor", state="raised")["message"]
    plant.heard.publish("in/pump", b"odd")
    wait_for(lambda: b"no multiple of 4" in plant.heard.on("stethos/test/pump/alarm/sensor")[-1].payload)
    plant.broker.stop()
    wait_for(lambda: "broker" in plant.summary().alarms[0].message)


@pytest.fixture
def set_clock(monkeypatch):
    """Sets the computer's clock, as the agent reads it, this many seconds ahead."""

    class Time:
        ahead_s, monotonic = 0.0, staticmethod(time.monotonic)

        @classmethod
        def time(cls):
            return time.time() + cls.ahead_s

    monkeypatch.setattr(clock, "time", Time)
    yield lambda ahead_s: setattr(Time, "ahead_s", ahead_s)
    clock.CLOCK.__init__()


def test_a_clock_that_is_wrong_for_a_moment_dates_nothing_and_ends_no_shelf(plant, model, set_clock):
    plant.start({"pump": burst_machine("pump", model=model)})
    plant.control.command("pump", Shelve(alarm="sensor", for_s=3600))
    set_clock(DAY_S)
    plant.raise_fault()
    set_clock(0)
    plant.send(120)
    plant.event(state="cleared")
    times_s = [event.time.timestamp() for event in plant.control.episodes("pump")[0].events]
    assert time.time() - 200 < times_s[0] <= times_s[1] <= time.time()
    assert plant.summary().alarms[-1].phase == "shelved"


def test_a_lasting_step_is_followed_by_streams_and_shelves(plant, set_clock, monkeypatch):
    monkeypatch.setattr(clock, "STEP_MUST_LAST_S", 0.1)
    plant.start({"pump": stream("pump", unit="g")})
    seeds = itertools.count()

    def latest_point_s():
        plant.heard.publish("in/pump", hum(0.25, seed=next(seeds)).tobytes())
        time.sleep(0.23)
        reading = plant.agent._fleet["pump"].pipeline.reading
        return reading.time_s - time.time() if reading else 0.0

    set_clock(DAY_S)
    wait_for(lambda: latest_point_s() > DAY_S - 10)
    plant.control.command("pump", Shelve(for_s=3600))
    set_clock(0)
    wait_for(lambda: abs(latest_point_s()) < 10)
    wait_for(lambda: plant.summary().alarms[0].shelved_until.timestamp() < time.time() + 3600)
