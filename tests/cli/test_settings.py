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


@pytest.mark.parametrize(
    ("words", "warns"), [(["english"], True), (["English"], True), (["english", "french"], False)]
)
def test_a_languages_name_as_the_only_stop_word_draws_a_warning(config, words, warns):
    logged = invoke(*TRAIN, *(f"--stop-words={word}" for word in words)).stderr
    assert ("No language's list is built in" in logged) == warns
    assert inspect("m")["settings"]["stop_words"] == words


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


@pytest.mark.parametrize(
    ("word", "is_on"), [("false", False), ("0", False), ("No", False), ("TRUE", True), ("on", True)]
)
def test_a_variable_turns_a_switch_on_or_off(config, word, is_on):
    answers = invoke("run", "--input=in.jsonl", env={"STREAM_NB_EXPLAIN": word}).stdout
    assert ("explanation" in answers) == is_on


def test_a_misspelt_variable_is_refused_and_a_strange_one_is_named(config):
    refusal = invoke(*TRAIN, env={"STREAM_NB_THRESHHOLD": "spam=9"}, status=1).stderr
    assert "STREAM_NB_THRESHHOLD is no setting; did you mean STREAM_NB_THRESHOLD?" in refusal
    assert (
        "STREAM_NB_BROKERS is no setting" in invoke(*TRAIN, env={"STREAM_NB_BROKERS": "k"}).stderr
    )


def test_the_variables_that_kubernetes_sets_for_a_service_are_passed_over(config):
    names = ["SERVICE_HOST", "SERVICE_PORT_HTTP", "PORT", "PORT_8080_TCP_ADDR", "HTTP_PORT"]
    assert "STREAM_NB" not in invoke(*TRAIN, env={f"STREAM_NB_{n}": "1" for n in names}).stderr


@pytest.mark.parametrize(
    "flags",
    [
        ("--input=in.jsonl", "--input=chat"),
        ("--input=in.jsonl", "--alpha=1", "--alpha=2"),
        ("--input=in.jsonl", "--threshold=spam=9", "--threshold=spam=2"),
    ],
)
def test_a_second_value_for_one_setting_is_refused(config, flags):
    result = invoke("run", *flags, status=None)
    assert (result.exit_code > 0, result.stdout) == (True, "")
    assert flags[-1].partition("=")[0] in result.stderr


def test_a_choice_may_be_in_any_case(config):
    invoke(*TRAIN, "--variant", "MULTINOMIAL")
    assert inspect("m")["variant"] == "multinomial"
    invoke(*TRAIN, env={"STREAM_NB_VARIANT": "Complement"})
    assert inspect("m")["variant"] == "complement"
    config.write_text('variant = "Bernoulli"')
    invoke(*TRAIN)
    assert inspect("m")["variant"] == "bernoulli"


@pytest.mark.parametrize("flag", ["--output=out.CSV", "--errors=bad.xlsx"])
def test_json_lines_are_never_written_under_the_name_of_a_table(config, flag):
    assert "name it .jsonl" in invoke("run", "--input=in.jsonl", flag, status=1).stderr
    assert not (config.parent / flag.partition("=")[2]).exists()


@pytest.mark.parametrize(
    ("command", "name"),
    [
        ("run --quiet --input in.jsonl >&-", "standard output"),
        ("demo --print >&-", "standard output"),
        ("run --quiet --input - <&-", "cannot read -"),
    ],
)
def test_a_closed_standard_stream_is_named_in_one_line(config, command, name):
    line = f"'{sys.executable}' -m stream_nb {command}"
    done = subprocess.run(line, shell=True, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, f"Error: {name}: it is closed\n")
