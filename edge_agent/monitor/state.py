"""What a monitor keeps across a restart, and its stored form."""

import msgspec

from edge_agent.errors import StethosError
from edge_agent.monitor.alarm import Alarm
from edge_agent.monitor.change import ChangeState
from edge_agent.monitor.events import AlarmKind, AlarmStatus
from edge_agent.monitor.latch import Latch

FORMAT_VERSION = 1


class MonitorState(msgspec.Struct, kw_only=True):
    format_version: int = FORMAT_VERSION
    alarms: dict[AlarmKind, Alarm]
    change: ChangeState = msgspec.field(default_factory=ChangeState)
    line: Latch = msgspec.field(default_factory=Latch)
    vibration: Latch = msgspec.field(default_factory=Latch)
    sensor: Latch = msgspec.field(default_factory=Latch)
    stopped_since_s: float | None = None
    running_level_db: float | None = None


def restore(machine: str, saved: bytes | None) -> MonitorState:
    if saved is None:
        return MonitorState(alarms={kind: Alarm(machine, AlarmStatus(alarm=kind)) for kind in AlarmKind})
    try:
        fields = msgspec.json.decode(saved)
        if fields["format_version"] > FORMAT_VERSION:
            raise StethosError(f"The state of {machine} was written by a newer Stethos", "Upgrade Stethos")
        return msgspec.convert(fields, MonitorState)
    except (ValueError, LookupError, TypeError) as error:
        raise StethosError(
            f"The saved state of {machine} is damaged: {error}",
            "Restore the state folder, or start with a new one",
        ) from error
