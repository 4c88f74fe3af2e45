"""The examples in the manual's pages on the config and on MQTT."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from edge_agent.config import settings as config
from edge_agent.config.loading import load_config
from edge_agent.monitor.events import Event
from tests.support.agent import burst_machine
from tests.support.cli import program

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    return re.findall(f"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


@pytest.mark.parametrize("text", examples("configuration.md", "yaml"), ids=len)
def test_each_example_config_loads(tmp_path, text):
    (tmp_path / "config.yaml").write_text(text)
    assert "{machine}" not in str(load_config(tmp_path / "config.yaml").machines)


def test_every_setting_is_documented():
    sections = [config.Config, config.MqttSettings, config.WebSettings, config.StorageSettings]
    sections += [config.MachineSettings, config.PlantValue]
    page = (DOCS / "configuration.md").read_text()
    assert [name for each in sections for name in each.__struct_fields__ if f"`{name}`" not in page] == []


def test_the_example_event_is_an_event():
    (text,) = examples("mqtt.md", "json")
    assert msgspec.json.decode(text, type=Event).state == "raised"


def test_the_example_subscriber_hears_the_example_command(plant, model):
    plant.start({"pump": burst_machine("pump", model=model)}, mqtt={"commands": True})
    plant.raise_fault()
    port = str(plant.broker.open_port)
    (script,) = examples("mqtt.md", "python")
    script = script.replace("1883", port).replace(
        "client.loop_forever()", "client.on_subscribe = lambda *_: print(flush=True)\nclient.loop_forever()"
    )
    _, command = examples("mqtt.md", "sh")
    name, *arguments = shlex.split(command.replace("hall-3/pump-7", "test/pump"))
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as subscriber:
        try:
            subscriber.stdout.readline()
            subprocess.run([program(name), "-h", "127.0.0.1", "-p", port, *arguments], check=True)
            assert subscriber.stdout.readline() == "pump fault acknowledged Acknowledged: on my way\n"
        finally:
            subscriber.kill()
