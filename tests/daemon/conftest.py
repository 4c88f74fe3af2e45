import shutil

import pytest

from tests.support.agent import learn_hum
from tests.support.broker import Broker
from tests.support.plant import Plant


@pytest.fixture
def broker(tmp_path):
    with Broker(tmp_path) as broker:
        yield broker


@pytest.fixture(scope="session")
def learned(tmp_path_factory):
    return learn_hum(tmp_path_factory.mktemp("learned") / "model")


@pytest.fixture
def model(learned, tmp_path):
    return shutil.copytree(learned, tmp_path / "model")


@pytest.fixture
def plant(tmp_path, broker, caplog):
    plant = Plant(tmp_path, broker)
    yield plant
    plant.stop()
    assert not [record for record in caplog.get_records("call") if record.exc_info]
