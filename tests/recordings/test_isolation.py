"""Work in a child process can crash or hang, and the next call still works."""

import os
import time
from contextlib import closing

import pytest

from edge_agent.errors import StethosError
from edge_agent.isolation import IsolatedProcess
from edge_agent.mqtt.sender import broker_at


@pytest.mark.parametrize("failure", [(os._exit, 1), (time.sleep, 600)], ids=["crash", "hang"])
def test_a_failure_is_raised_and_the_next_call_gets_a_new_process(failure):
    with closing(IsolatedProcess()) as process:
        first = process.call(os.getpid, timeout_s=60)
        assert process.call(os.getpid, timeout_s=60) == first != os.getpid()
        with pytest.raises(ChildProcessError):
            process.call(*failure, timeout_s=0.2)
        assert process.call(os.getpid, timeout_s=60) != first


def test_an_error_keeps_its_type_and_its_repair():
    with closing(IsolatedProcess()) as process, pytest.raises(StethosError) as raised:
        process.call(broker_at, "", timeout_s=60)
    assert raised.value.repair.startswith("Write it as HOST:PORT")
