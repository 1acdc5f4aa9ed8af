"""Installed as users install it, outside the checkout. Needs the package index."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from tests.kafka.broker import Cluster, missing_tools
from tests.streams import lines, wordy
from tests.vectors import MODEL

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
VARIABLES = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA", "PYTHON"))}
"""Without those that would lead to the checkout, or to the tests' compiled kernels."""
NOBODY = 65534
# Root's own Python may be in a folder that another user cannot enter.
PYTHON = (os.geteuid() == 0 and shutil.which("python3", path=os.defpath)) or sys.executable


def run(*command, status=0, env=VARIABLES, **keywords):
    done = subprocess.run(command, capture_output=True, text=True, env=env, **keywords)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture
def folder():
    """One that another user may enter, as pytest's own is not."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def bootstrap():
    if missing := missing_tools():
        pytest.skip(f"Kafka needs {' and '.join(missing)}")
    with Cluster(1) as cluster:
        yield cluster.bootstrap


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


def wheel(folder):
    run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", folder, ROOT)
    return next(folder.glob("*.whl")).as_uri()


def git_url(_):
    """It has what is committed, and no more."""
    return f"git+file://localhost{ROOT.resolve()}"


def homeless(**variables):
    """As root, which may write anywhere, this also becomes another user."""
    keywords = {"env": {"HOME": "/nonexistent", **variables}}
    return keywords | ({"user": NOBODY, "group": NOBODY} if os.geteuid() == 0 else {})


def test_a_wheel_works_from_a_read_only_folder_with_no_home(folder):
    environment = install(folder, wheel(folder))
    run("chmod", "-R", "a-w", environment)
    assert "Compiling" in try_out(environment, folder, **homeless())
    assert list(environment.glob("lib/*/site-packages/stream_nb/http/**/*.html"))


@pytest.mark.parametrize("extras", [[], [*EXTRAS]], ids=["no_extra", "all_extras"])
@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_its_main_job_on_files_and_on_kafka(source, extras, folder, bootstrap):
    environment = install(folder, f"stream-nb[{','.join(extras)}] @ {source(folder)}")
    run(environment / "bin/pip", "check")
    assert any(environment.glob("lib/*/site-packages/confluent_kafka")) == bool(extras)
    try_out(environment, folder)
    command = partial(run, environment / "bin/stream-nb", cwd=folder / "work")

    def class_counts(*model):
        return json.loads(command("inspect", *model, "--json").stdout)["class_counts"]

    labels = Counter(message["label"] for message in wordy(100))
    assert class_counts("state") == labels

    kafka = "--bootstrap", bootstrap
    name = f"{source.__name__}{len(extras)}"
    command("send", "in.jsonl", *kafka, "--topic", f"{name}-in")
    topics = "--input", f"{name}-in", "--output", f"{name}-out"
    command("run", *kafka, *topics, "--app", name, "--state", "worker", "--until-end")
    assert class_counts(*kafka, "--app", name) == labels

    embedding = "run", "--input", "in.jsonl", "--state", "embedded", "--embedding", MODEL
    if extras:
        command(*embedding)
        assert class_counts("embedded") == labels
    else:
        assert "stream-nb[embedding]" in command(*embedding, status=1).stderr


def test_the_images_steps_leave_nothing_to_compile(folder):
    source = folder / "source"
    shutil.copytree(
        ROOT / "stream_nb", source / "stream_nb", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    variables = VARIABLES | {"PATH": f"{Path(PYTHON).parent}:{VARIABLES['PATH']}"}
    run("sh", ROOT / "docker/install.sh", folder / "env", cwd=source, env=variables)
    run("chmod", "-R", "a-w", folder / "env")
    logged = try_out(folder / "env", folder, **homeless(NUMBA_CPU_NAME="generic"))
    assert "Compiling" not in logged
