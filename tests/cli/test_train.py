"""`train` on files as people have them, and what `inspect` and `merge` make of its models."""

import csv
import gzip
import json
import random
from pathlib import Path
from statistics import fmean

import pytest

from stream_nb import TextClassifier
from stream_nb.errors import StreamNBError
from stream_nb.state import snapshot
from tests.commands import inspect, invoke
from tests.fuzzing import accepted_share, forged, with_effort
from tests.streams import lines, wordy

CLASSES = ("ham", "spam", "eggs")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def trained(messages, *options, model="m"):
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(messages[0]))
        writer.writeheader()
        writer.writerows(messages)
    return invoke("train", "in.csv", "--model", model, *options)


def corpus(path):
    with gzip.open(path) as file:
        return [{name: m[name] for name in ("text", "label")} for m in map(json.loads, file)]


def test_a_file_sorted_by_class_teaches_as_well_as_a_shuffled_one(data):
    messages = corpus(data / "harder" / "banking77.jsonl.gz")
    seen, unseen = messages[:9812], messages[9812:]

    def accuracy(rows):
        trained(rows)
        said = TextClassifier.load("m").predict_many([m["text"] for m in unseen])
        return fmean(label == m["label"] for label, m in zip(said, unseen, strict=True))

    shuffled = fmean(accuracy(random.Random(seed).sample(seen, len(seen))) for seed in range(3))
    assert accuracy(sorted(seen, key=lambda m: m["label"])) > shuffled - 0.005 > 0.88


def test_labels_in_a_sorted_file_and_after_it_still_follow_their_messages():
    messages = [{"id": n, "text": f"w{n}", "label": "ab"[n // 100]} for n in range(200)]
    late = [{"id": n, "label": label} for label in "cd" for n in range(10)]
    Path("data.jsonl").write_bytes(lines([*messages, *late, {"id": 199, "label": None}]))
    Path("fix.csv").write_text("id,label\n0,e\n150,e\n404,e\n")
    logged = invoke("train", "data.jsonl", "fix.csv", "--model", "m").stderr
    assert inspect("m")["class_counts"] == {"a": 90, "b": 98, "d": 9, "e": 2}
    assert "data.jsonl is sorted by class" in logged
    assert [json.loads(line)["offset"] for line in logged.splitlines() if line[0] == "{"] == [4]


def test_texts_without_a_word_make_no_model():
    Path("in.csv").write_text("text,label\n,a\n ,b\n")
    assert "--text-field" in invoke("train", "in.csv", "--model", "m", status=1).stderr
    assert not Path("m").exists()


def test_decisions_are_stored_with_the_model():
    trained(list(wordy(40)), "--threshold", "spam=9")
    invoke("merge", "m", "m", "--model", "twice")
    assert inspect("twice")["decisions"]["threshold"] == {"spam": 9}


def test_top_words_are_those_that_tell_the_classes_apart():
    words = {"spam": "Prize the", "ham": "lunch the", "work": "invoice the"}
    trained([{"text": words[label], "label": label} for label in [*words] * 20])
    Path("texts.txt").write_text("the Prize\nthe lunch and an invoice\n")
    shown = invoke("inspect", "m", "--top-words", "texts.txt", "--top", 1, "--json").stdout
    top = json.loads(shown)["top_words"]
    assert {label: [*odds] for label, odds in top.items()} == {
        "spam": ["Prize"],
        "ham": ["lunch"],
        "work": ["invoice"],
    }
    assert "\n  spam  Prize" in invoke("inspect", "m", "--top-words", "in.csv").stdout


def test_a_top_word_has_its_log_odds():
    model = TextClassifier("multinomial")
    model.learn_many(["win a prize", "lunch at noon"], ["spam", "ham"])
    model.save("m")
    shown = invoke("inspect", "m", "--top-words", "-", "--json", input="claim a prize\n").stdout
    assert json.loads(shown)["top_words"] == {
        "spam": {"a": 1.1, "prize": 1.1},
        "ham": {},
    }  # ln(1.5 / 0.5)


@pytest.mark.parametrize("variant", ["multinomial", "categorical"])
@pytest.mark.parametrize(
    "renames",
    [{"ham": "good"}, {"EGGS": "Spam"}, {"ham": "spam", "spam": "ham"}, {"ham": "x", "eggs": "x"}],
)
def test_renamed_classes_are_those_that_the_new_labels_would_have_made(variant, renames):
    messages = [{"text": m["text"], "label": m["label"]} for m in wordy(90, classes=CLASSES)]
    new = {old.lower(): name.lower() for old, name in renames.items()}
    relabelled = [m | {"label": new.get(m["label"], m["label"])} for m in messages]
    trained(relabelled, "--variant", variant, model="expected")
    trained(messages, "--variant", variant)
    invoke("merge", "m", *(f"--rename={a}={b}" for a, b in renames.items()), "--model", "m")
    assert inspect("m") == inspect("expected")


def test_a_class_of_one_model_joins_that_of_another():
    trained([{"text": "a b", "label": "a=junk"}], model="first")
    trained([{"text": "c d", "label": "spam"}], model="second")
    invoke("merge", "first", "second", "--rename", "a=junk=spam", "--model", "m")
    assert inspect("m")["class_counts"] == {"spam": 2}


@pytest.mark.parametrize("renames", [["junk=spam"], ["ham"], ["ham="], ["ham=a", "HAM=b"]])
def test_a_rename_that_makes_no_sense_is_refused(renames):
    trained(list(wordy(20)))
    options = [f"--rename={rename}" for rename in renames]
    assert "'ham'" in invoke("merge", "m", *options, "--model", "m", status=1).stderr


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("keywords", ["predict", "a", "--model"]),
        ("settings", ["predict", "a", "--model"]),
        ("bookmarks", ["inspect"]),
    ],
)
def test_a_header_of_the_wrong_shape_is_damage(name, command):
    state = TextClassifier().state()
    state.meta[name] = 5
    snapshot.save("m", state)
    assert "make no sense" in invoke(*command, "m", status=1).stderr


def test_corrections_find_the_message_of_their_tenant():
    Path("data.csv").write_text(
        "id,user,text,label\n1,al,win it,a\n1,bo,at noon,a\n2,bo,so long,a\n"
    )
    Path("fix.csv").write_text("id,user,label\n1,al,b\n2,,c\n2,al,d\n")
    invoke("train", "data.csv", "fix.csv", "--model", "m", "--tenant-field", "user")
    assert inspect("m")["class_counts"] == {"a": 1, "b": 1, "c": 1}


@with_effort
def test_a_forged_model_is_described_and_merged_or_is_refused(effort, tmp_path):
    states = []
    for variant in ("adaptive", "multinomial", "gaussian", "categorical"):
        rows = [{"text": n % 5, "n": n, "label": "ab"[n % 2]} for n in range(20)]
        trained(rows, "--variant", variant)
        states.append(snapshot.load("m"))

    def case(pick, folder):
        snapshot.save(path := folder / "model", forged(pick, pick.choice(states)))
        command = pick.choice([("inspect", path), ("merge", path, path)])
        if invoke(*command, "--model", folder / "saved", status=None).exit_code:
            raise StreamNBError

    assert 0.05 < accepted_share(case, 100 * effort, tmp_path) < 0.9


def test_verdicts_learned_on_trust_are_counted_apart():
    rare = [{"text": f"prize {word}", "label": "prize"} for word in ("cash", "car", "trip")]
    trained([{"text": text, "label": text} for text in ("prize", "lunch")] * 20 + rare)
    copy = {"text": "prize"}  # It teaches nothing, so it is not learned on trust.
    messages = lines([copy, *({"text": message["text"]} for message in rare)])
    invoke("run", "--input", "-", "--model", "m", "--state", "s", "--autolearn", input=messages)
    assert inspect("s")["class_counts"] == {"prize": 23, "lunch": 20}
    assert inspect("s")["autolearned"] == {"prize": 3, "lunch": 0}
    assert "autolearned   3 prize" in invoke("inspect", "s").stdout
    assert "autolearned" not in invoke("inspect", "m").stdout


def test_a_column_is_evidence_from_train_to_predict():
    rows = [
        {"text": "hello", "size": 10 ** (1 + n % 2 * 4), "label": "ab"[n % 2]} for n in range(80)
    ]
    trained(rows, "--feature-field", "size")
    table = "text,Size\nhello,11\nhello,100001\n"
    answers = invoke("predict", "--model", "m", input=table).stdout.splitlines()
    assert [json.loads(answer)["label"] for answer in answers] == ["a", "b"]
