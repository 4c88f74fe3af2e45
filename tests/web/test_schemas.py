"""Run this module to write docs/schemas afresh."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from edge_agent.cli.schema import TYPES, schema_text
from edge_agent.config.loading import load_config
from edge_agent.errors import StethosError
from tests.support.broker import Broker
from tests.support.cli import json_lines, stethos

ROOT = Path(__file__).parents[2]
SCHEMAS = ROOT / "docs" / "schemas"
REPAIR = "run `python -m tests.web.test_schemas`"


def validator(name):
    schema = json.loads(schema_text(name))
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


def test_the_published_schemas_are_those_of_the_code():
    published = {path.stem: path.read_text() for path in SCHEMAS.iterdir()}
    assert published == {name: schema_text(name) + "\n" for name in TYPES}, REPAIR
    assert stethos("schema", "http-command").stdout == published["http-command"]


def test_what_a_real_agent_sends_and_obeys_fits_the_schemas(start, tmp_path, model):
    with Broker(tmp_path) as broker:
        heard = broker.subscribe("stethos/#")
        site = start(broker=broker, mqtt={"commands": True, "metrics_every_s": 0.5})
        site.raise_fault()
        heard.wait_for("stethos/test/pump/metrics", state="warning")
        for command, state in [
            ({"action": "acknowledge", "note": "seen"}, "acknowledged"),
            ({"action": "label", "label": "false alarm"}, "labelled"),
            ({"action": "shelve", "for_s": 60}, "shelved"),
        ]:
            heard.publish("stethos/test/pump/command", command)
            heard.wait_for("stethos/test/pump/event", state=state)
        heard.wait_for("stethos/test/pump/alarm/fault", state="shelved")

    topics = {name: f"+/{name}" for name in ("event", "metrics", "command")}
    for name, topic in (topics | {"alarm": "+/alarm/+", "health": "health"}).items():
        payloads = [message.json for message in heard.on(f"stethos/test/{topic}")]
        assert payloads, name
        for payload in payloads:
            validator(name).validate(payload)
        assert not validator(name).is_valid({})

    lines = json_lines("replay", tmp_path / "in/pump", "--model", model)
    assert {line["type"] for line in lines} == {"recording", "event"}
    for line in lines:
        validator(line["type"]).validate(line)


def test_the_documented_configs_fit_the_schema():
    pages = "".join(path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")])
    blocks = re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL)
    configs = [block for block in blocks if re.search(r"^machines:", block, re.MULTILINE)]
    assert configs
    for text in [(ROOT / "systemd/config.example.yaml").read_text(), *configs]:
        validator("config").validate(yaml.safe_load(text))


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ("machines: {a: {source: {kind: files, path: x}, channel: 2}}", True),
        ("{defaults: {source: {kind: udp, port: 1}}, machines: {a: , b: {source: {port: 2}}}}", True),
        ("{mqtt: {version: 5}, machines: {a: {source: {kind: command, command: daq}}}}", True),
        ("machines: {a: {source: {kind: files, path: x}, modle: m}}", False),
        ("machines: {a: {source: {kind: files, port: 1}}}", False),
        ("machines: {a: {source: {kind: radio}}}", False),
        ("{web: {port: 70000}, machines: {a: {source: {kind: files, path: x}}}}", False),
        ("machines: {}", False),
    ],
)
def test_the_config_schema_agrees_with_the_loader(tmp_path, text, valid):
    (path := tmp_path / "stethos.yaml").write_text(text)
    assert validator("config").is_valid(yaml.safe_load(text)) == valid
    if valid:
        assert load_config(path).machines
    else:
        with pytest.raises(StethosError):
            load_config(path)


if __name__ == "__main__":
    for name in TYPES:
        (SCHEMAS / f"{name}.json").write_text(schema_text(name) + "\n")
