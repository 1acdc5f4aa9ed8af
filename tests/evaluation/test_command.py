import base64
import json
import os
import subprocess
import sys

import pytest

from stream_nb import evaluate
from tests.commands import invoke


def command(*arguments, stdin=None, flags=()):
    line = [sys.executable, *flags, "-m", "stream_nb", "evaluate", *map(str, arguments)]
    return subprocess.run(line, input=stdin, capture_output=True, text=True, timeout=300)


@pytest.fixture
def table(generate, tmp_path):
    rows = (f"{label};{text}\n" for text, label in generate(labels=("ham", "ham", "[/spam]")))
    path = tmp_path / "messages.csv"
    path.write_text("".join(rows))
    return path


def test_json_is_alone_on_stdout_and_a_flag_beats_the_experiment(table, tmp_path):
    config = tmp_path / "experiment.toml"
    config.write_text('compare = ["complement"]\nshuffle = true\nseed = 1\n')
    done = command("-", "--json", "--config", config, "--seed", 2, stdin=table.read_text())
    expected = evaluate(table, config=config, seed=2).summary
    assert json.loads(done.stdout) == json.loads(json.dumps(expected))
    assert done.stderr.count("-: a table with semicolons") == 1
    assert "text from '2', label from '1'" in done.stderr


@pytest.mark.filterwarnings("ignore:unusable records")
def test_tables_a_report_and_an_error_record(table, tmp_path):
    table.write_text(table.read_text() + "broken\n")
    report, errors = tmp_path / "report.html", tmp_path / "errors.jsonl"
    done = command(table, "--report", report, "--errors", errors, "--threshold", "ham=2")
    assert "400 messages, 2 classes; the positive one is [/spam]" in done.stdout
    assert f"{evaluate(table)['error_pct']:.3f}" in done.stdout
    assert "True \\ verdict" in done.stdout
    assert "unusable records: 1" in done.stderr
    assert "<svg" in report.read_text("utf-8")
    assert base64.b64decode(json.loads(errors.read_text())["value"]) == b"broken"


@pytest.mark.parametrize("flag", ["--report", "--errors"])
def test_the_input_is_never_written_over(table, flag):
    table = table.rename(table.with_suffix(".txt"))
    before = table.read_text()
    done = command(table, flag, table)
    assert (done.returncode, table.read_text()) == (1, before)
    assert "would overwrite" in done.stderr


def test_a_plain_run_imports_nothing_heavy(table):
    done = command(table, "--json", flags=["-X", "importtime"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numba" in imported
    assert not imported & {"pandas", "sklearn", "matplotlib", "river.metrics", "openpyxl"}


def test_files_whose_names_are_not_utf8_are_named_everywhere(generate, tmp_path):
    model, path = (tmp_path / os.fsdecode(name) for name in (b"m\xff.snb", b"in\xff.jsonl"))
    lines = [json.dumps({"text": text, "label": label}) for text, label in generate()]
    path.write_text("\n".join([*lines, "{broken"]))
    invoke("train", path, "--model", model, "--quiet")
    report, errors = tmp_path / "report.html", tmp_path / "errors.jsonl"
    done = command(path, "--model", model, "--report", report, "--errors", errors)
    assert done.returncode == 0, done.stderr
    assert r"m\xff.snb" in done.stdout
    assert r"in\xff.jsonl" in json.loads(errors.read_text())["error"]
    assert r"in\xff.jsonl:" in report.read_text("utf-8")
