"""A child process whose output is read, whose complaints are bounded, and which can always be killed."""

import contextlib
import os
import signal
import subprocess
import threading
from collections.abc import Sequence
from typing import IO, Self, cast

STDERR_TAIL_BYTES = 2048
GRACE_S = 0.5


class Child:
    def __init__(self, command: Sequence[str], directory: str | None = None) -> None:
        # Only the agent itself may tell systemd that it is alive, or read its credentials.
        private = {"NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC", "CREDENTIALS_DIRECTORY"}
        environment = {name: value for name, value in os.environ.items() if name not in private}
        self._process = subprocess.Popen(
            command,
            bufsize=0,
            cwd=directory,
            env={"PYTHONUNBUFFERED": "1", **environment},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
        self.output = cast(IO[bytes], self._process.stdout)
        self._tail = b""
        self._drain = threading.Thread(target=self._keep_tail, name="child stderr", daemon=True)
        self._drain.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for number in (signal.SIGTERM, signal.SIGKILL):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, number)
            self.status()
        self.output.close()
        cast(IO[bytes], self._process.stdin).close()

    def status(self) -> int | None:
        """The exit status; None if the child does not end within a moment."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(GRACE_S)
        return self._process.returncode

    def last_words(self) -> str:
        self._drain.join(GRACE_S)
        lines = self._tail.decode(errors="replace").strip().splitlines()
        return "".join(filter(str.isprintable, lines[-1]))[-400:] if lines else ""

    def _keep_tail(self) -> None:
        with cast(IO[bytes], self._process.stderr) as complaints:
            while data := complaints.read(65_536):
                self._tail = (self._tail + data)[-STDERR_TAIL_BYTES:]
