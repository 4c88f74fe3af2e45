from contextlib import ExitStack

import pytest

from edge_agent.config.loading import load_config
from edge_agent.daemon.agent import Agent
from tests.support.agent import learn_hum
from tests.support.web import Site


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return learn_hum(tmp_path_factory.mktemp("learned") / "model")


@pytest.fixture
def start(tmp_path, model, caplog, quick_folders):
    """Starts an agent in this process, by default for one pump. Gives its `Site`, with `agent` and `url`."""
    with ExitStack() as running:

        def start(machines=None, **settings):
            site = Site(tmp_path, machines or {"pump": {"model": model, "keep_waveform": True}}, **settings)
            site.agent = running.enter_context(Agent(load_config(site.config)))
            site.url = site.agent.web.url
            return site

        yield start
    assert not [record for record in caplog.get_records("call") if record.exc_info]
