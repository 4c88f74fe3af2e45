"""Where a machine's samples come from: the `source` of the config, one struct for each kind."""

import math
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from edge_agent.facts import NOT_TOLD, Facts, Positive

MAX_CHANNELS = 256
CONTINUOUS_SILENCE_S = 7.0
MISSED_INTERVALS = 3
UNSCHEDULED_SILENCE_S = 86_400.0

Text = Annotated[str, Meta(min_length=1, max_length=4096, pattern=r"^[^\x00]*$")]
Binary = Literal["int8", "int16", "int24", "int32", "float32", "float64"]
ChannelCount = Annotated[
    int, Meta(ge=1, le=MAX_CHANNELS, description="Signals interleaved in binary data or a flat JSON array")
]
ByteOrder = Annotated[Literal["little", "big"], Meta(description="Byte order of binary data")]


class _Source(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, tag_field="kind"):
    # A live source cannot wait for a slow reader.
    live: ClassVar[bool] = True
    records_sound: ClassVar[bool] = False
    # Only one process at a time may be able to read it.
    exclusive: ClassVar[bool] = True
    # Its reader notices a silence, and names the device.
    reports_silence: ClassVar[bool] = True

    def located(self, folder: Path) -> Self:
        """These settings, with relative paths starting at `folder`."""
        return self


class MicrophoneSource(_Source, frozen=True, kw_only=True, tag="microphone"):
    """A microphone, or an accelerometer that appears as a sound card."""

    records_sound: ClassVar[bool] = True

    device: Annotated[Text, Meta(description="The name that `stethos devices` shows, or whole words of it")]


class FilesSource(_Source, frozen=True, kw_only=True, tag="files"):
    """Recordings, played as if they were happening now."""

    live: ClassVar[bool] = False
    exclusive: ClassVar[bool] = False

    path: Annotated[
        Text | Annotated[tuple[Text, ...], Meta(min_length=1)],
        Meta(description="A recording or a folder of them, or a list of these"),
    ]
    speed: Annotated[
        Positive | Literal["max"], Meta(description="Times real time, or `max` for no pacing")
    ] = 1.0
    loop: Annotated[bool, Meta(description="Start again after the last recording")] = False

    @property
    def paths(self) -> tuple[str, ...]:
        return (self.path,) if isinstance(self.path, str) else self.path

    def located(self, folder: Path) -> Self:
        return replace(self, path=tuple(str(folder / path) for path in self.paths))


class FolderSource(_Source, frozen=True, kw_only=True, tag="folder"):
    """A folder into which a logger saves recordings. Each is scored once and left in place."""

    reports_silence: ClassVar[bool] = False
    live: ClassVar[bool] = False
    exclusive: ClassVar[bool] = False

    path: Annotated[Text, Meta(description="The folder to watch, with its subfolders")]

    def located(self, folder: Path) -> Self:
        return replace(self, path=str(folder / self.path))


class WireSource(_Source, frozen=True, kw_only=True):
    """What the sources of text lines or binary samples have in common."""

    format: Annotated[
        Literal["text"] | Binary,
        Meta(description="`text` is one line for each sample. Binary integers span -1 to 1, as in WAV"),
    ] = "text"
    channels: ChannelCount = 1
    byte_order: ByteOrder = "little"
    sync: Annotated[
        Annotated[str, Meta(pattern=r"^([0-9A-Fa-f]{2} ?){1,16}$")] | None,
        Meta(description="The bytes, in hex, that start each binary packet"),
    ] = None
    packet_samples: Annotated[
        Annotated[int, Meta(ge=1, le=65_536)] | None,
        Meta(description="Samples of each channel in a binary packet"),
    ] = None
    counter_bits: Annotated[
        Literal[8, 16, 32] | None,
        Meta(description="Each line or packet begins with a counter of this width, which reveals losses"),
    ] = None

    def __post_init__(self) -> None:
        if self.format == "text" and (self.sync or self.packet_samples or self.channels > 1):
            raise ValueError("`sync`, `packet_samples` and `channels` need a binary `format`")
        if self.format != "text" and (self.sync or self.counter_bits) and not self.packet_samples:
            raise ValueError("`sync` and `counter_bits` need `packet_samples`")


class SerialSource(WireSource, frozen=True, kw_only=True, tag="serial"):
    """A sensor on a serial port."""

    port: Annotated[Text, Meta(description="The device; names in /dev/serial/by-id survive a reboot")]
    baud: Annotated[int, Meta(ge=50, le=20_000_000, description="Bits per second")] = 115_200

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format != "text" and not self.sync:
            raise ValueError("binary data on a serial port needs `sync`, to find where a sample starts")

    def located(self, folder: Path) -> Self:
        return replace(self, port=str(folder / self.port))


class UdpSource(WireSource, frozen=True, kw_only=True, tag="udp"):
    """A sensor that sends datagrams, each holding whole lines, samples or packets."""

    port: Annotated[int, Meta(ge=1, le=65_535, description="The port to listen on")]
    host: Annotated[Text, Meta(description="The address of this computer to listen on")] = "127.0.0.1"


class CommandSource(WireSource, frozen=True, kw_only=True, tag="command"):
    """A program that prints samples, such as a DAQ vendor's script."""

    command: Annotated[
        tuple[str, ...], Meta(min_length=1, description="The program and its arguments; no shell reads them")
    ]
    directory: Annotated[Text, Meta(description="The folder to run it in")] = "."

    def located(self, folder: Path) -> Self:
        return replace(self, directory=str(folder / self.directory))


class MqttSource(_Source, frozen=True, kw_only=True, tag="mqtt"):
    """Blocks of a waveform, or rows of values, on a topic of the agent's broker."""

    reports_silence: ClassVar[bool] = False
    exclusive: ClassVar[bool] = False

    topic: Annotated[
        str, Meta(max_length=1024, pattern=r"^[^+#\x00]+$", description="One sensor's topic; no wildcards")
    ]
    format: Annotated[
        Literal["json"] | Binary, Meta(description="JSON, or raw samples. Raw integers span -1 to 1")
    ] = "json"
    channels: ChannelCount = 1
    byte_order: ByteOrder = "little"
    samples_key: Annotated[
        Text | Annotated[tuple[Text, ...], Meta(min_length=1, max_length=MAX_CHANNELS)],
        Meta(description="The key of the samples, or one key for each channel. A dot steps into an object"),
    ] = "samples"
    rate_key: Annotated[Text, Meta(description="The key of the sample rate in Hz, if sent")] = "rate"
    time_key: Annotated[Text, Meta(description="The key of the block's time, if sent")] = "time"


class IioSource(_Source, frozen=True, kw_only=True, tag="iio"):
    """An accelerometer with a buffered Linux Industrial I/O driver."""

    device: Annotated[Text, Meta(description="The name or label that `stethos devices` shows")]
    trigger: Annotated[Text | None, Meta(description="The trigger to select, if the driver needs one")] = None


SourceSettings = (
    MicrophoneSource
    | FilesSource
    | FolderSource
    | SerialSource
    | UdpSource
    | CommandSource
    | MqttSource
    | IioSource
)


def resolve_paths(settings: SourceSettings, base_folder: Path) -> SourceSettings:
    return settings.located(base_folder.absolute())


def burst_interval_s(settings: SourceSettings, facts: Facts) -> float | None:
    """The time from one burst or file to the next; None for a continuous source."""
    return facts.every if isinstance(settings, WireSource | MqttSource | FolderSource) else None


def silence_limit_s(settings: SourceSettings, facts: Facts, remembered: Facts = NOT_TOLD) -> float | None:
    """How long a source may deliver nothing before that is a sensor alarm.

    Only a folder takes the model's `every`: a model learned from snapshots may well score a stream.
    """
    if isinstance(settings, FolderSource):
        facts = facts.over(remembered)
    if isinstance(settings, FilesSource):
        return None
    if interval_s := burst_interval_s(settings, facts):
        # Half an interval of grace lets the third one be late without being missed.
        return max((MISSED_INTERVALS + 0.5) * interval_s, CONTINUOUS_SILENCE_S)
    if not settings.live:
        return UNSCHEDULED_SILENCE_S
    return max((MISSED_INTERVALS + 0.5) / (facts.rate or remembered.rate or math.inf), CONTINUOUS_SILENCE_S)
