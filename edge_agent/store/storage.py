"""History, spectra and evidence, and the thread that writes them."""

import time
from collections.abc import Callable
from pathlib import Path

from edge_agent.config.settings import StorageSettings
from edge_agent.store.evidence import KEEP_EVIDENCE, EvidenceStore
from edge_agent.store.history import History
from edge_agent.store.pending_capture import PendingCapture
from edge_agent.store.spectra import KEEP_SPECTRA, SpectraStore
from edge_agent.tasks import TaskThread

KEEP_HISTORY = "keep history"
SAVE_EVERY_S, SAVE_EVERY_S_PER_MACHINE = 30.0, 0.5
ALL_WAVEFORMS_BYTES = 32_000_000
CAPTURE_SPACING_S = 0.1
SPECTRA_WAIT_S_PER_MACHINE, LONGEST_SPECTRA_WAIT_S = 0.01, 1.0
MEGABYTE = 1e6


class Storage:
    """`waveform_bytes` is each machine's share of the memory for clips."""

    def __init__(self, state_dir: Path, scoring_is_behind: Callable[[], bool] = lambda: False) -> None:
        self.history, self.evidence = History(state_dir, 0), EvidenceStore(state_dir, 0)
        self.spectra = SpectraStore(state_dir)
        self.disk = TaskThread("disk", scoring_is_behind)
        self.waveform_bytes = self._every_s = self._turn_s = self._spectra_due_s = 0.0
        self._has_new_spectra = False
        self._saved_s = time.monotonic()
        self.disk.add(KEEP_HISTORY, self.history.database.verify)

    def configure(self, settings: StorageSettings, machines: int) -> None:
        self.history.quota_bytes = settings.history_mb * MEGABYTE
        self.evidence.quota_bytes = settings.evidence_mb * MEGABYTE
        self.spectra.quota_bytes, self.spectra.machines = settings.spectra_mb * MEGABYTE, machines
        self.waveform_bytes = ALL_WAVEFORMS_BYTES / machines
        # Each save rewrites a few pages for each machine, so a large fleet saves less often.
        self._every_s = SAVE_EVERY_S + SAVE_EVERY_S_PER_MACHINE * machines
        self.disk.add(KEEP_EVIDENCE, self.evidence.survey)

    def add_spectra(self, machine: str, pending: PendingCapture) -> None:
        self.spectra.add(machine, pending)
        self._has_new_spectra = True
        self._pass_on_spectra(only_if_due=True)

    def save(self, *, only_if_due: bool = False) -> None:
        self._pass_on_spectra(only_if_due=only_if_due)
        if not only_if_due or self.history.crowded or time.monotonic() - self._saved_s > self._every_s:
            self._saved_s = time.monotonic()
            self.disk.add(KEEP_EVIDENCE, self.evidence.check_disk)
            self.disk.add(KEEP_HISTORY, self.history.save)

    def next_turn_s(self) -> float:
        """Books the monotonic time from which one more machine may gather its signal for a capture."""
        self._turn_s = max(self._turn_s + CAPTURE_SPACING_S, time.monotonic())
        return self._turn_s

    def close(self, timeout_s: float) -> None:
        self.disk.finish(timeout_s)
        self.history.database.close()
        self.spectra.database.close()

    def _pass_on_spectra(self, *, only_if_due: bool) -> None:
        """Events would wait behind each sync of the disk, so the spectra of a fleet share one."""
        if self._has_new_spectra and not (only_if_due and time.monotonic() < self._spectra_due_s):
            wait_s = min(SPECTRA_WAIT_S_PER_MACHINE * (self.spectra.machines - 1), LONGEST_SPECTRA_WAIT_S)
            self._has_new_spectra, self._spectra_due_s = False, time.monotonic() + wait_s
            self.disk.add(KEEP_SPECTRA, self._save_spectra)

    def _save_spectra(self) -> None:
        """On the disk's thread."""
        self.evidence.check_disk()
        self.spectra.save()
