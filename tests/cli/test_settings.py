import json
import subprocess
import sys

import pytest

from tests.commands import inspect, invoke
from tests.streams import lines, wordy

TRAIN = "train", "in.jsonl", "--model", "m", "--config", "c.toml"


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.jsonl").write_bytes(lines(wordy(5)))
    (tmp_path / "c.toml").write_text("")
    return tmp_path / "c.toml"


def test_a_flag_beats_a_variable_which_beats_the_file(config):
    config.write_text("alpha = 2\nprior-alpha = 2\nmax_tokens = 2000\nsnapshot_every = 5\n")
    invoke(*TRAIN, "--alpha", 4, env={"STREAM_NB_ALPHA": "3", "STREAM_NB_PRIOR_ALPHA": "3"})
    found = inspect("m")["settings"]
    assert (found["alpha"], found["prior_alpha"], found["max_tokens"]) == (4, 3, 2000)


def test_lists_and_tables_come_from_all_three(config):
    invoke(
        *TRAIN,
        "--priors",
        "ham=0.9",
        "--priors",
        "spam=0.1",
        "--stop-words",
        "a",
        "--stop-words",
        "b",
    )
    by_flags = inspect("m")
    invoke(*TRAIN, env={"STREAM_NB_PRIORS": "ham=0.9,spam=0.1", "STREAM_NB_STOP_WORDS": "a,b"})
    assert inspect("m") == by_flags
    config.write_text('stop_words = ["a", "b"]\n[priors]\nham = 0.9\nspam = 0.1\n')
    invoke(*TRAIN)
    assert inspect("m") == by_flags
    assert by_flags["settings"]["priors"] == {"ham": 0.9, "spam": 0.1}


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("half_lfe = 3", "unknown setting half_lfe; did you mean half_life?"),
        ("alpha = -1", "setting alpha"),
        ("alpha = nan", "setting alpha"),
        ("variant = 'best'", "setting variant"),
        ("priors = {a = 0.7, b = 0.7}", "priors add up to more than 1"),
        ("alpha =", "not valid TOML"),
    ],
)
def test_a_bad_setting_is_refused_by_name(config, text, reason):
    config.write_text(text)
    assert reason in invoke(*TRAIN, status=1).stderr


def test_logs_and_failures_are_json_on_request(config):
    logged = invoke("train", "absent", "--model", "m", "--log-json", status=1).stderr
    assert json.loads(logged)["level"] == "error"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "stream_nb", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"numpy", "numba", "river", "kafka", "rich", "fastapi"}
