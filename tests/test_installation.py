"""Installed as users install it, outside the checkout. Needs the package index."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.streams import lines, wordy

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
NOBODY = 65534
# Root's own Python may be in a folder that another user cannot enter.
PYTHON = (os.geteuid() == 0 and shutil.which("python3", path=os.defpath)) or sys.executable


def run(*command, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **keywords)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def folder():
    """One that another user may enter, as pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


def try_out(environment, folder, **keywords):
    """Run the demo and the main job, and return what they logged."""
    work = folder / "work"
    work.mkdir()
    work.chmod(0o777)
    (work / "in.jsonl").write_bytes(lines(wordy(100)))
    command = environment / "bin/stream-nb"
    demo = run(command, "demo", "--messages", "500", cwd=work, **keywords)
    job = run(command, "run", "--input", "in.jsonl", "--state", "state", cwd=work, **keywords)
    assert "500 of 500" in demo.stdout
    assert len(job.stdout.splitlines()) == 100
    return demo.stderr + job.stderr


def install(folder, requirement):
    run(PYTHON, "-m", "venv", folder / "env")
    run(folder / "env/bin/pip", "install", "--quiet", requirement)
    return folder / "env"


def has_librdkafka(environment):
    return any(environment.glob("lib/*/site-packages/confluent_kafka"))


def homeless(**variables):
    """As root, which may write anywhere, this also becomes another user."""
    keywords = {"env": {"HOME": "/nonexistent", **variables}}
    return keywords | ({"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {})


def test_a_wheel_works_from_a_read_only_folder_with_no_home(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT)
    environment = install(folder, next(folder.glob("*.whl")))
    run("chmod", "-R", "a-w", environment)
    assert "Compiling" in try_out(environment, folder, **homeless())
    assert not has_librdkafka(environment)
    assert list(environment.glob("lib/*/site-packages/stream_nb/http/**/*.html"))


def test_a_git_url_installs_the_fast_extra(folder):
    environment = install(folder, f"stream-nb[fast] @ git+file://localhost{ROOT.resolve()}")
    try_out(environment, folder)
    assert has_librdkafka(environment)


def test_the_images_steps_leave_nothing_to_compile(folder):
    source = folder / "source"
    shutil.copytree(
        ROOT / "stream_nb", source / "stream_nb", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    variables = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    variables["PATH"] = f"{Path(PYTHON).parent}:{variables['PATH']}"
    run("sh", ROOT / "docker/install.sh", folder / "env", cwd=source, env=variables)
    run("chmod", "-R", "a-w", folder / "env")
    logged = try_out(folder / "env", folder, **homeless(NUMBA_CPU_NAME="generic"))
    assert "Compiling" not in logged
