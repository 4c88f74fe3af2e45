import os

os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"

from pathlib import Path

import hypothesis
import pytest

import edge_agent  # noqa: F401 - switches telemetry off before a test imports onnxruntime

pytest_plugins = ["tests.support.browser"]

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip(f"the real recordings are not at {folder}")
    return folder


@pytest.fixture
def quick_folders(monkeypatch):
    """Otherwise each new file waits three seconds. An agent in a process of its own keeps that pace."""
    monkeypatch.setattr("edge_agent.sources.kinds.folder.POLL_S", 0.02)
    monkeypatch.setattr("edge_agent.sources.kinds.folder.SETTLE_S", 0.1)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skips: {report.longrepr[-1]}"
    return report
