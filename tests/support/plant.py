"""An agent in this process, for tests that drive it through a broker."""

import itertools
from contextlib import ExitStack

from edge_agent.config.loading import load_config
from edge_agent.daemon.agent import Agent
from tests.support.agent import hum, write_config
from tests.support.broker import wait_for


class Plant:
    """An agent in this process, a real broker, and simulated sensors that send bursts through it."""

    def __init__(self, folder, broker):
        self.folder, self.broker = folder, broker
        self.heard = broker.subscribe("#")
        self._running = ExitStack()
        self._seeds = itertools.count()

    def configure(self, machines, **settings):
        self.config = write_config(self.folder, machines, broker=self.broker, **settings)

    def start(self, machines=None, **settings):
        if machines:
            self.configure(machines, **settings)
        self.agent = self._running.enter_context(Agent(load_config(self.config)))
        self.control = self.agent.control
        self.wait_for_subscriptions()

    def stop(self):
        self._running.close()

    def restart(self):
        self.stop()
        self.start()

    def reload(self, machines, **settings):
        before = self.control.status().reloads
        self.configure(machines, **settings)
        self.agent.reload(self.config)
        wait_for(lambda: self.control.status().reloads > before, lambda: self.control.status())
        self.wait_for_subscriptions()

    def wait_for_subscriptions(self):
        """The broker handles a client's packets in order, so a later publish shows that it has them."""
        link, mark = self.agent.link, f"mark/{next(self._seeds)}"
        link.retain(mark, b"x")
        self.heard.wait_for(mark)

    def summary(self, name="pump"):
        return self.control.machine(name).summary

    def send(self, seconds=40, name="pump", *, samples=None, **signal):
        """Returns once the burst has been scored."""
        before_s = self.summary(name).signal_s
        samples = hum(seconds, seed=next(self._seeds), **signal) if samples is None else samples
        self.heard.publish(f"in/{name}", samples.tobytes())
        wait_for(lambda: self.summary(name).signal_s > before_s, "the burst to be scored")

    def event(self, name="pump", **fields):
        return self.heard.wait_for(f"stethos/test/{name}/event", **fields).json

    def raise_fault(self, name="pump"):
        self.send(name=name, loudness=3)
        return self.event(name, alarm="fault", state="raised")

    def wait_for_problem(self, words):
        def found():
            return next((each for each in self.control.status().problems if words in each), None)

        return wait_for(found, lambda: f"{words!r} in {self.control.status().problems}")
