"""The agent's config file. Each setting is described beside its field."""

import ipaddress
import os
import re
import socket
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from edge_agent.errors import StethosError
from edge_agent.facts import Facts, Positive
from edge_agent.monitor.settings import (
    AlarmSettings,
    ImpactAlarmSetting,
    Sensitivity,
    SensitivitySetting,
    VibrationSetting,
)
from edge_agent.sources.live.settings import MqttSource, SourceSettings, Text, resolve_paths
from edge_agent.sources.yaml_file import load_yaml

# A name is one level of a topic and one folder in a path.
NAME = re.compile(r"\w([\w .()-]{0,58}[\w)])?")
MACHINE_PLACEHOLDER = "{machine}"
REPLAY_AGENT = "replay"
DEFAULT_STATE_DIR = Path("state")

Topic = Annotated[str, Meta(max_length=1024, pattern=r"^[^+#\x00]+$", description="No wildcards")]
Megabytes = Annotated[float, Meta(ge=1, le=1e9)]
S = TypeVar("S", bound=msgspec.Struct)


class _Section(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class MqttSettings(_Section, frozen=True, kw_only=True):
    """The broker, and what is said to it."""

    host: Text = "127.0.0.1"
    port: Annotated[
        Annotated[int, Meta(ge=1, le=65_535)] | None, Meta(description="1883, or 8883 with TLS")
    ] = None
    version: Annotated[
        Literal["5", "3.1.1"], Meta(description="A broker that turns down MQTT 5 is asked for 3.1.1")
    ] = "5"
    client_id: Annotated[Text | None, Meta(description="By default unique to the state folder")] = None
    username: Text | None = None
    password_file: Annotated[Path | None, Meta(description="A file that holds the password alone")] = None
    tls: Annotated[bool, Meta(description="Encrypt, and verify the broker. Implied by the files")] = False
    ca_file: Annotated[Path | None, Meta(description="Trust this authority, not the system's")] = None
    cert_file: Annotated[Path | None, Meta(description="The agent's certificate, if one is asked for")] = None
    key_file: Annotated[Path | None, Meta(description="That certificate's key, with no passphrase")] = None
    keepalive_s: Annotated[
        int, Meta(ge=1, le=3600, description="A broker that is silent for twice this is given up")
    ] = 15
    metrics_every_s: Annotated[Positive, Meta(description="Seconds between a machine's metrics")] = 5.0
    commands: Annotated[bool, Meta(description="Obey acknowledge, shelve and label over MQTT")] = False
    home_assistant: Annotated[bool, Meta(description="Announce the machines to Home Assistant")] = False

    def __post_init__(self) -> None:
        if self.password_file and not self.username:
            raise ValueError("`password_file` needs a `username`")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")

    @property
    def encrypted(self) -> bool:
        return self.tls or bool(self.ca_file or self.cert_file)

    @property
    def endpoint(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.encrypted else 1883)

    @property
    def address(self) -> str:
        return "{}:{}".format(*self.endpoint)


class WebSettings(_Section, frozen=True, kw_only=True):
    """The page, /metrics and the health endpoint."""

    enabled: Annotated[bool, Meta(description="Listen on the port. Commands work either way")] = True
    host: Annotated[Text, Meta(description="Any address but loopback needs `token_file`")] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65_535, description="0 picks a free port")] = 8750
    names: Annotated[tuple[Text, ...], Meta(description="Other host names by which the page is reached")] = ()
    token_file: Annotated[Path | None, Meta(description="A file that holds the access token alone")] = None

    def __post_init__(self) -> None:
        if self.enabled and not self.loopback and not self.token_file:
            raise ValueError(f"others can reach {self.host}, so the page needs a `token_file`")

    @property
    def loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"


class StorageSettings(_Section, frozen=True, kw_only=True):
    """Disk quotas, for all machines together."""

    evidence_mb: Annotated[Megabytes, Meta(description="Waveforms and features of alarms")] = 1000
    history_mb: Annotated[Megabytes, Meta(description="Scores and velocities")] = 500


class PlantValue(_Section, frozen=True, kw_only=True):
    """A value that the plant's control system publishes."""

    topic: Topic
    key: Annotated[
        Text | None, Meta(description="Its key, if the payload is a JSON object. A dot steps into an object")
    ] = None
    valid_for_s: Annotated[Positive, Meta(description="A value is forgotten after this long")] = 600.0


class MachineSettings(Facts, frozen=True, kw_only=True):
    """One sensor on one machine."""

    source: SourceSettings
    model: Annotated[Path | None, Meta(description="A folder written by `learn` or `train`")] = None
    sensitivity: SensitivitySetting = Sensitivity.NORMAL
    vibration: VibrationSetting = None
    impact_alarm: ImpactAlarmSetting = True
    rpm_from: Annotated[PlantValue | None, Meta(description="The shaft speed; 0 means stopped")] = None
    running_from: Annotated[PlantValue | None, Meta(description="Whether the machine runs")] = None
    keep_waveform: Annotated[
        bool | None, Meta(description="Keep the waveform around alarms. By default, unless it may be sound")
    ] = None

    @property
    def facts(self) -> Facts:
        return self._part(Facts)

    @property
    def alarms(self) -> AlarmSettings:
        return self._part(AlarmSettings)

    @property
    def needs_broker(self) -> bool:
        return isinstance(self.source, MqttSource) or bool(self.rpm_from or self.running_from)

    def _part(self, kind: type[S]) -> S:
        return kind(**{name: getattr(self, name) for name in kind.__struct_fields__})


class _Whereabouts(msgspec.Struct, frozen=True):
    state_dir: Path = DEFAULT_STATE_DIR


class Config(_Section, frozen=True, kw_only=True):
    """The config of `stethos run`. Relative paths start at the file."""

    agent: Annotated[str, Meta(description="This agent's name in topics; by default the computer's")] = (
        msgspec.field(default_factory=lambda: socket.gethostname().partition(".")[0])
    )
    state_dir: Annotated[Path, Meta(description="The folder for state, history and evidence")] = (
        DEFAULT_STATE_DIR
    )
    mqtt: Annotated[MqttSettings | None, Meta(description="Without it, alarms stay on the page")] = None
    web: WebSettings = WebSettings()
    storage: StorageSettings = StorageSettings()
    defaults: Annotated[
        dict[str, Any], Meta(description="Settings for every machine. {machine} stands for its name")
    ] = {}
    machines: Annotated[dict[str, MachineSettings], Meta(min_length=1)]


def load_config(path: str | Path) -> Config:
    """The checked config, with `defaults` applied to each machine and every path absolute."""
    config = load_yaml(path, Config, lambda tree: _refuse_facts_in_sources(path, _apply_defaults(tree)))
    _check(config, path)
    folder = Path(path).absolute().parent
    config = replace(
        _located(config, folder),
        mqtt=config.mqtt and _located(config.mqtt, folder),
        web=_located(config.web, folder),
        machines={
            name: replace(_located(machine, folder), source=resolve_paths(machine.source, folder))
            for name, machine in config.machines.items()
        },
    )
    return _with_credentials(config)


def state_dir_of(path: str | Path) -> Path:
    """Checks nothing else, so that a running agent can be reached while its config holds a mistake."""
    found = load_yaml(path, _Whereabouts, lambda tree: {key: tree[key] for key in tree if key == "state_dir"})
    return Path(path).absolute().parent / found.state_dir


def secret_files(config: Config) -> dict[str, Path | None]:
    """The files that hold secrets, under the names of the systemd credentials that stand in for them."""
    mqtt = config.mqtt or MqttSettings()
    return {
        "mqtt-password": mqtt.password_file,
        "mqtt-key": mqtt.key_file,
        "web-token": config.web.token_file,
    }


def read_secret(path: Path) -> str:
    try:
        secret = path.read_text(encoding="utf-8-sig").strip("\r\n")
    except OSError as error:
        raise StethosError(f"{path} cannot be read: {error.strerror}", "Check its path and owner") from None
    except UnicodeError:
        raise StethosError(f"{path} is not text", "Save it as UTF-8") from None
    if not secret.strip():
        raise StethosError(f"{path} is empty", "Write the secret into it")
    return secret


def _apply_defaults(tree: dict[str, Any]) -> dict[str, Any]:
    defaults, machines = tree.get("defaults") or {}, tree.get("machines")
    if not isinstance(defaults, dict) or not isinstance(machines, dict):
        return tree
    return tree | {"machines": {name: _named(_over(own, defaults), name) for name, own in machines.items()}}


def _refuse_facts_in_sources(path: str | Path, tree: dict[str, Any]) -> dict[str, Any]:
    """An easy mistake, for which the nearest key of the source would be a misleading repair."""
    machines = tree.get("machines")
    for name, machine in machines.items() if isinstance(machines, dict) else ():
        source = machine.get("source") if isinstance(machine, dict) else None
        for key in source if isinstance(source, dict) else ():
            if key in Facts.__struct_fields__:
                raise StethosError(
                    f"{path}: `{key}` is a setting of {name[:80]}, not of its source",
                    "Move it out, beside `source`",
                )
    return tree


def _over(own: Any, defaults: dict[str, Any]) -> Any:
    """A machine's settings over the defaults. A source of the default kind is merged key by key."""
    if not isinstance(own, dict):
        return own or defaults
    merged = own | {key: value for key, value in defaults.items() if key not in own}
    source, shared = own.get("source"), defaults.get("source")
    if (
        isinstance(source, dict)
        and isinstance(shared, dict)
        and source.get("kind") in (None, shared.get("kind"))
    ):
        merged["source"] = shared | source
    return merged


def _named(value: Any, machine: str) -> Any:
    if isinstance(value, dict):
        return {key: _named(each, machine) for key, each in value.items()}
    if isinstance(value, list):
        return [_named(each, machine) for each in value]
    if isinstance(value, str) and MACHINE_PLACEHOLDER in value:
        return value.replace(MACHINE_PLACEHOLDER, machine)
    return value


def _check(config: Config, path: str | Path) -> None:
    for name in (config.agent, *config.machines):
        if not NAME.fullmatch(name):
            raise StethosError(
                f"{path}: the name {name[:80]!r} cannot stand in a topic or a path",
                "Use up to 60 letters, digits, spaces and . _ - ( ), starting with a letter or digit",
            )
    if config.agent == REPLAY_AGENT:
        raise StethosError(f"{path}: `stethos replay` publishes as `replay`", "Give the agent another name")
    for name, machine in config.machines.items():
        if machine.needs_broker and not config.mqtt:
            raise StethosError(
                f"{path}: {name} reads from MQTT, but there is no broker", "Add `mqtt: {host: ...}`"
            )


def _located(section: S, folder: Path) -> S:
    paths = {name: path for name, path in msgspec.structs.asdict(section).items() if isinstance(path, Path)}
    return replace(section, **{name: folder / path for name, path in paths.items()})


def _with_credentials(config: Config) -> Config:
    """systemd hands the service private copies of files that only root may read."""
    if not (folder := os.environ.get("CREDENTIALS_DIRECTORY")):
        return config
    password, key, token = (
        Path(folder, name) if Path(folder, name).exists() else path
        for name, path in secret_files(config).items()
    )
    mqtt = config.mqtt
    if mqtt:
        mqtt = replace(
            mqtt, password_file=password if mqtt.username else None, key_file=mqtt.cert_file and key
        )
    return replace(config, mqtt=mqtt, web=replace(config.web, token_file=token))
