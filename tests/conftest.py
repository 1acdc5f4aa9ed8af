import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

# Kernels are cached apart when they check bounds, so this leaves the usual cache alone.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionstart(session):
    """With `-n`, compile once here, rather than in each process and while a test's clock runs."""
    if session.config.getoption("numprocesses"):
        subprocess.run([sys.executable, "-m", "stream_nb", "compile", "--quiet"], check=True)


@pytest.fixture(scope="session")
def data():
    """The folder that holds `corpora/` and `as-saved/`."""
    if "STREAM_NB_DATA" not in os.environ:
        pytest.skip("STREAM_NB_DATA does not name a folder of corpora")
    return Path(os.environ["STREAM_NB_DATA"]).resolve()


@pytest.fixture
def faults(monkeypatch, tmp_path):
    """Plants faults in the processes that a test starts. Gives the path that calls a truce."""
    injected = str(Path(__file__).with_name("injected"))
    monkeypatch.setenv("PYTHONPATH", injected, prepend=os.pathsep)
    monkeypatch.syspath_prepend(injected)  # A sandbox takes its path from here.
    monkeypatch.setenv("STREAM_NB_TEST_TRUCE", str(tmp_path / "truce"))
    return tmp_path / "truce"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """In CI, a skipped test is a failed one."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI runs every test, but this one was skipped: {report.longrepr}"
    return report
