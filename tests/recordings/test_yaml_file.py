from pathlib import Path
from typing import Literal

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge_agent.asset import Facts
from edge_agent.config.yaml_file import load_yaml
from edge_agent.errors import StethosError


class Folder(msgspec.Struct, tag="folder", tag_field="kind"):
    path: Path


class Serial(msgspec.Struct, tag="serial", tag_field="kind"):
    port: str
    baud: int = 9600


class Machine(Facts, frozen=True, kw_only=True):
    source: Folder | Serial
    enabled: bool = True
    mode: Literal["on", "off"] = "on"


class Plant(msgspec.Struct):
    machines: dict[str, Machine]
    password: str = ""


PLANT = """\
password: 0123
machines:
  no:
    source: {kind: folder, path: inbox}
    enabled: no
    mode: off
  007:
    source:
      kind: serial
      port: 1.10
    rate: 1e3
    channel: 2
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("yaml") / "plant.yaml"

    def save_and_load(text, encoding="utf-8", prepare=None):
        path.write_bytes(text.encode(encoding))
        return load_yaml(path, Plant, prepare)

    return save_and_load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_stays_text_however_the_file_was_saved(load, encoding, newline):
    machines = {
        "no": Machine(source=Folder(Path("inbox")), enabled=False, mode="off"),
        "007": Machine(source=Serial("1.10"), rate=1000.0, channel=(2,)),
    }
    assert load(PLANT.replace("\n", newline), encoding) == Plant(machines, "0123")


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("enabled", "enabeld", "line 5: `enabeld` is not a setting here. Write `enabled`"),
        ("port:", "prot:", "line 10: `prot` is not a setting here. Write `port`"),
        ("kind: serial", "knd: serial", "line 9: `knd` is not a setting here. Write `kind`"),
        ("kind: serial", "kind: seriel", "line 9: `kind` cannot be `seriel`. Write `serial`"),
        ("      kind: serial\n", "", "line 8: `source` has no `kind`. Use one of: folder, serial"),
        ("      port: 1.10\n", "", "line 8: `source` is wrong: `port` is missing"),
        ("channel: 2", "rate: 5", "line 12: `rate` is already set on line 11"),
        ("007", "no", "line 7: `no` is already set on line 3"),
        ("1e3", "-5", "line 11: `rate` is wrong"),
        ("1e3", "nan", "line 11: `rate` is wrong"),
        ("1e3", "1,5", "line 11: `rate` is wrong: expected a number"),
        ("channel: 2", "bearing: {elements: 9, element: 9, pitch: 1}", "line 12: .* smaller than the pitch"),
        ("    rate", "\trate", "line 11: .* Indent with spaces"),
        ("0123", "!!python/object/apply:print [1]", "line 1: tags"),
        (PLANT, "", "`machines` is missing"),
        (PLANT, "- a", "not a set of settings"),
    ],
)
def test_a_mistake_is_named_with_its_line(load, right, wrong, message):
    with pytest.raises(StethosError, match=message):
        load(PLANT.replace(right, wrong))


def test_anchors_merge_and_yield_to_own_keys(load):
    plant = load("machines:\n a: &a {source: {kind: folder, path: x}, rate: 5}\n b: {rate: 6, <<: *a}")
    assert plant.machines["b"] == Machine(source=Folder(Path("x")), rate=6)


def test_defaults_merged_by_prepare_keep_their_lines(load):
    def prepare(tree):
        defaults = tree.pop("defaults")
        return tree | {"machines": {name: defaults | each for name, each in tree["machines"].items()}}

    assert load(PLANT + "defaults: {rpm: 60}", prepare=prepare).machines["no"].rpm == 60
    with pytest.raises(StethosError, match="line 13: `rmp`"):
        load(PLANT + "defaults: {rmp: 60}", prepare=prepare)


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12))


@pytest.mark.parametrize(
    ("text", "cause"),
    [(BOMB, "grow past"), ("a: &a [*a]", "grow past"), ("[" * 1200, "too deeply"), ("#" * 4_000_001, "4 MB")],
    ids=["aliases", "loop", "depth", "size"],
)
def test_limits(load, text, cause):
    with pytest.raises(StethosError, match=cause):
        load(text)


@given(st.integers(0, len(PLANT)), st.integers(0, 12), st.text("{}[]:,-?&*!|>'\"#%\n \t~<a1\\\0", max_size=5))
def test_any_edit_loads_or_is_refused_in_one_line(load, at, removed, typed):
    try:
        outcome = load(PLANT[:at] + typed + PLANT[at + removed :])
    except StethosError as error:
        outcome = str(error)
    assert isinstance(outcome, Plant) or "plant.yaml" in outcome
