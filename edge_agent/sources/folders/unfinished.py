"""Signs that a file which has stopped growing is still not finished."""

import contextlib
import fcntl
import os
import signal
from pathlib import Path

# Recorders that cannot seek leave a huge size in the header for good.
UNKNOWN_RIFF_SIZE = 0x7FFF_0000
SHARED_FILE_SYSTEMS = ("nfs", "cifs", "smb")


def why_unfinished(path: str) -> str | None:
    with open(path, "rb") as file:  # noqa: PTH123 - pathlib is slow over thousands of files
        if _has_a_writer(file.fileno()):
            return "is still open for writing"
        header, size = file.read(12), os.fstat(file.fileno()).st_size
    if not size:
        return "is empty"
    if header.startswith(b"RIFF") and header.endswith(b"WAVE"):
        promised = int.from_bytes(header[4:8], "little")
        # Some recorders count the eight bytes before the size too. Most write the size last.
        if size < promised < UNKNOWN_RIFF_SIZE or (promised <= 36 and size > 44):
            return "is cut short"
    return None


def _has_a_writer(descriptor: int) -> bool:
    """Linux refuses a read lease on a file that is open for writing. Only the file's owner may ask."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return False
    with contextlib.suppress(OSError):
        # A writer who comes while we hold the lease causes a signal, and the default one would kill us.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except BlockingIOError:
            return not _is_shared(os.fstat(descriptor).st_dev)
    return False


def _is_shared(device: int) -> bool:
    """Network file systems refuse leases for reasons of their own."""
    number = f"{os.major(device)}:{os.minor(device)}"
    mounts = Path("/proc/self/mountinfo").read_text(errors="replace").splitlines()
    return any(
        line.split()[2] == number and line.partition(" - ")[2].startswith(SHARED_FILE_SYSTEMS)
        for line in mounts
    )
