"""The state folder: its lock, and where learned baselines lie in it."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edge_agent.errors import StethosError


class AlreadyRunningError(StethosError):
    pass


def learned_models(state_dir: Path, machine: str) -> Path:
    """The folder that holds the models named in a machine's `Baselines`."""
    return state_dir / "models" / machine


@contextmanager
def locked(state_dir: Path) -> Iterator[None]:
    """Creates the folder and holds it against a second agent. The lock dies with the process."""
    try:
        state_dir.mkdir(mode=0o750, parents=True, exist_ok=True)
        # A lock on the folder itself needs no room on the disk.
        folder = os.open(state_dir, os.O_RDONLY)
    except OSError as error:
        raise StethosError(
            f"The state folder {state_dir} cannot be used: {error.strerror}",
            "Check `state_dir` and its owner",
        ) from error
    try:
        _lock(folder, state_dir)
        yield
    finally:
        os.close(folder)


def _lock(folder: int, state_dir: Path) -> None:
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise AlreadyRunningError(
            f"Another agent is already running on {state_dir}",
            "Stop it, or give this one its own `state_dir`",
        ) from None
