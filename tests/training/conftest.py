import pytest

from tests.support.training import HEALTHY, KNOCKING, WHINING, trained_on


@pytest.fixture(scope="session")
def healthy_only():
    return trained_on(normal=HEALTHY)


@pytest.fixture(scope="session")
def with_faults():
    return trained_on(normal=HEALTHY, knock=KNOCKING, whine=WHINING)
