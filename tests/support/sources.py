"""A real source hub whose machines keep whatever they are handed."""

import msgspec
import numpy as np
import psutil

from edge_agent.asset import Asset, Facts
from edge_agent.signal import Block, Trouble
from edge_agent.sources.hub import SourceHub
from edge_agent.sources.items import FileRead
from edge_agent.sources.kinds import SourceSettings
from tests.support.broker import wait_for


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Received(list):
    def of(self, kind):
        return [item for item in self if isinstance(item, kind)]

    @property
    def samples(self):
        blocks = self.of(Block)
        return np.concatenate([block.samples for block in blocks]) if blocks else np.empty((0, 0))

    @property
    def stream(self):
        return self.of(Block)[-1].stream

    def wait_for_samples(self, count):
        wait_for(lambda: sum(len(block.samples) for block in self.of(Block)) >= count)
        return self.samples

    def wait_for_trouble(self, words=""):
        return wait_for(lambda: [each.message for each in self.of(Trouble) if words in each.message])[0]


class Bench:
    """Stands where the daemon would: it stores the keys of read files, and passes on MQTT messages."""

    def __init__(self):
        self.keys = set()
        self.topics = {}
        self.hub = SourceHub(subscribe=self._subscribe, is_read=lambda *key: key in self.keys)

    def attach(self, source, *, machine="pump", remembered=None, rows=None, **facts):
        received = Received()

        def deliver(item):
            if isinstance(item, FileRead):
                self.keys.add((machine, item.key))
            received.append(item)

        settings = msgspec.convert(source, SourceSettings)
        asset = Asset.of(Facts(**facts), Facts(**remembered or {}), rows=rows)
        self.hub.attach(machine, settings, asset, deliver)
        return received

    def _subscribe(self, topic, callback):
        self.topics[topic] = callback
        return lambda: self.topics.pop(topic)
