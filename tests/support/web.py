"""An agent whose machines read folders, and plain HTTP calls to its page."""

import http.client
import itertools
import json
import re
from contextlib import closing
from typing import NamedTuple
from urllib.parse import quote, urlsplit

from edge_agent.config.loading import load_config
from edge_agent.web.client import Client
from tests.support.agent import hum, write_config, write_wav
from tests.support.broker import wait_for


class Site:
    """A config, and the loggers that fill its machines' folders. Whoever uses it starts the agent."""

    def __init__(self, folder, machines, **settings):
        """`machines` maps each name to its settings, without the source."""
        self.folder = folder
        for name in machines:
            (folder / "in" / name).mkdir(parents=True)
        sourced = {
            name: {"source": {"kind": "folder", "path": f"in/{name}"}, **own}
            for name, own in machines.items()
        }
        self.config = write_config(folder, sourced, **settings)
        self.client = Client(load_config(self.config).state_dir)
        self._seeds = itertools.count()

    def summary(self, name="pump"):
        return self.client.machine(name).summary

    def alarm(self, kind="fault", name="pump"):
        return next(each for each in self.client.machine(name).alarms if each.alarm == kind)

    def record(self, name="pump", *, seconds=40, loudness=1.0):
        """Returns once the recording has been scored."""
        before_s, seed = self.summary(name).signal_s, next(self._seeds)
        write_wav(self.folder / "in" / name / f"{seed}.wav", hum(seconds, loudness=loudness, seed=seed))
        wait_for(lambda: self.summary(name).signal_s > before_s + seconds - 0.1, "the recording to be scored")

    def raise_fault(self, name="pump"):
        self.record(name, loudness=3)
        wait_for(lambda: self.alarm(name=name).active, "the fault alarm")


def page_url(running_agent):
    return re.findall(r"The page is at (\S+)", running_agent.log)[-1]


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def fetch(url, path, body=None, **headers):
    """A GET over loopback, or with `body` a POST. A dict is sent as JSON."""
    headers = {"Content_Type": "application/json", **headers}
    with closing(http.client.HTTPConnection("127.0.0.1", urlsplit(url).port, timeout=60)) as connection:
        connection.request(
            "GET" if body is None else "POST",
            quote(path, safe="/?=%"),
            json.dumps(body) if isinstance(body, dict) else body,
            {name.replace("_", "-"): value for name, value in headers.items()},
        )
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
