"""A model remembers which columns were its text, its label and its id."""

import json
from pathlib import Path

import pytest

import stream_nb
from stream_nb.http.intake import Intake
from stream_nb.models import loading
from stream_nb.runtime import Monitor
from stream_nb.settings import resolve
from stream_nb.state import snapshot
from tests.commands import inspect, invoke
from tests.sources.test_tables import saved
from tests.streams import lines

TEAMS = ["billing", "login"] * 10
TICKETS = [
    {
        "ticket": f"t{n}",
        "subject": {"billing": "my invoice", "login": "my password"}[team],
        "body": "please help me with this",
        "category": ["web", "web", "phone"][n % 3],
        "team": team,
    }
    for n, team in enumerate(TEAMS)
]
FLAGS = ["--text-field", "subject", "--text-field", "body", "--label-field", "team"]
FLAGS += ["--id-field", "ticket"]
COLUMNS = {"text": ["subject", "body"], "label": ["team"], "id": ["ticket"], "unused": ["category"]}


def write(name, rows=TICKETS, without=()):
    rows = [{key: row[key] for key in row if key not in without} for row in rows]
    content = {
        ".csv": saved([rows[0], *(row.values() for row in rows)]).encode(),
        ".jsonl": lines(rows),
        ".json": json.dumps(rows, indent=1).encode(),
    }
    Path(name).write_bytes(content[Path(name).suffix])
    return name


def answers(*arguments, key="label"):
    return [json.loads(line)[key] for line in invoke(*arguments).stdout.splitlines()]


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    invoke("train", write("train.csv"), "--model", "m", *FLAGS)


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.json"])
def test_every_command_reads_the_columns_of_training(name):
    write(name)
    for command in "predict", "run":
        assert answers(command, "--model", "m", "--input", name) == TEAMS
        assert answers(command, "--model", "m", "--input", name, key="id")[:2] == ["t0", "t1"]
    assert answers("evaluate", name, "--model", "m", "--json", key="error_pct") == [0]


@pytest.mark.parametrize("name", ["in.csv", "in.jsonl", "in.json"])
def test_the_columns_last_through_every_way_of_storing(name):
    invoke("train", write(name), "--model", "trained", *FLAGS)
    invoke("run", "--input", name, "--state", "started", *FLAGS)
    invoke("run", "--input", name, "--state", "seeded", "--model", "trained")
    invoke("merge", "trained", "m", "--rename", "login=access", "--model", "merged")
    stream_nb.load("trained").save("saved")
    for path in "trained", "started", "seeded", "merged", "saved":
        assert inspect(path)["settings"]["columns"] == COLUMNS, path


def test_the_text_fields_of_a_classifier_are_its_columns():
    classifier = stream_nb.TextClassifier(text_fields=["subject", "body"])
    classifier.learn_many(TICKETS, TEAMS)
    classifier.save("python")
    assert answers("predict", "--model", "python", "--input", "train.csv") == TEAMS


def test_a_flag_overrides_them():
    write("in.csv", [{"subject": "my invoice", "body": "", "other": "my password"}])
    assert answers("predict", "--model", "m", "--input", "in.csv", "--text-field", "other") == [
        "login"
    ]


@pytest.mark.parametrize("without", [["subject"], ["subject", "body"]])
def test_a_missing_part_of_the_text_is_refused_by_name(without):
    write("in.csv", [row | {"comment": "seen by us"} for row in TICKETS], [*without, "team"])
    words = invoke("predict", "--model", "m", "--input", "in.csv", status=1).stderr
    assert "lacks 'subject'" in words
    assert "--text-field" in words


@pytest.mark.parametrize(
    ("name", "without", "status", "words"),
    [
        ("in.jsonl", ["subject"], 0, "lacks 'subject' in its first records"),
        ("in.csv", ["subject", "body"], 1, "lacks 'subject', 'body'; name the text"),
        ("in.csv", ["subject", "body", "category"], 0, "'body'. Its rows are taken as late labels"),
    ],
)
def test_a_missing_text_is_named_beside_ids_and_labels(name, without, status, words):
    write(name, without=without)
    assert words in invoke("run", "--model", "m", "--input", name, status=status).stderr


def test_a_column_that_was_passed_over_never_becomes_the_label():
    write("in.csv", without=["team"])
    invoke("run", "--model", "m", "--input", "in.csv", "--state", "s")
    assert inspect("s")["class_counts"] == inspect("m")["class_counts"]
    assert "'team'" in invoke("evaluate", "in.csv", "--model", "m", status=1).stderr


def test_one_column_stands_in_for_another_with_a_warning():
    rows = [{"v1": row["team"], "v2": row["subject"]} for row in TICKETS]
    invoke("train", write("old.csv", rows), "--model", "m")
    write("in.csv", [{"message": "my password"}])
    result = invoke("predict", "--model", "m", "--input", "in.csv")
    assert json.loads(result.stdout)["label"] == "login"
    assert "from 'v2', but in.csv lacks that. Reading 'message' instead" in result.stderr


def test_a_request_may_have_the_standard_fields_or_the_learned_ones():
    config = resolve().with_stored(loading.stored_settings(snapshot.load("m")))
    records = [
        {"id": "a", "text": "hi", "label": "login"},
        {"ticket": "b", "subject": "hi", "body": "you", "team": "billing"},
        {"text": "hi", "body": {"not": "text"}, "id": "c"},
        {"id": "a", "label": None},
        {"title": "hi"},
    ]
    _, messages = Intake(config.reading, Monitor()).decode([lines(records).splitlines()])
    assert messages.texts == ["hi", "hi\nyou", "hi", None, None]
    assert (messages.ids[:3], messages.labels[:3]) == ([*"abc"], ["login", "billing", None])
    assert (messages.late, list(messages.errors)) == ([3], [4])
    assert "subject or body or text" in messages.errors[4].words


def test_a_column_called_text_may_be_one_of_several():
    rows = [{"title": row["subject"], "text": row["body"], "label": row["team"]} for row in TICKETS]
    flags = ["--text-field", "title", "--text-field", "text"]
    invoke("train", write("in.csv", rows), "--model", "m", *flags)
    assert answers("predict", "--model", "m", "--input", write("in.jsonl", rows)) == TEAMS


def test_a_column_whose_name_no_field_can_have_spoils_no_record():
    rows = [{'the "text"': row["subject"], "label": row["team"]} for row in TICKETS]
    invoke("train", write("in.csv", rows), "--model", "m")
    write("in.jsonl", [{"text": "my invoice"}])
    assert answers("run", "--model", "m", "--input", "in.jsonl") == ["billing"]


def test_a_column_may_be_the_source_of_an_id():
    write("in.csv", [{"id": "e1", "source": "/a", "text": "hello"}])
    assert answers("run", "--input", "in.csv", "--source-field", "source", key="id") == ["/a e1"]
