import pytest

from tests.support.sources import Bench


@pytest.fixture
def bench():
    bench = Bench()
    yield bench
    bench.hub.close()
