"""`train`, `predict`, `inspect`, `merge` and `demo`."""

import json
import re

import pytest

from stream_nb import MultinomialNB, TextClassifier, save
from stream_nb.cli import verdicts
from tests.commands import inspect, invoke
from tests.streams import lines, wordy

TABLE = "x,y,label\n1,1.1,a\n1.2,0.9,a\n5,5.2,b\n5.1,4.9,b\n"


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    messages = list(wordy(200))
    for name, part in (("all", messages), ("first", messages[:80]), ("rest", messages[80:])):
        (tmp_path / f"{name}.jsonl").write_bytes(lines(part))


def answers(*arguments, **keywords):
    return [
        *map(
            json.loads,
            invoke("predict", "--model", "m", *arguments, **keywords).stdout.splitlines(),
        )
    ]


def test_a_trained_model_is_the_one_that_python_learns():
    invoke("train", "all.jsonl", "--model", "m")
    model, messages = TextClassifier(), list(wordy(200))
    model.learn_many([m["text"] for m in messages], [m["label"] for m in messages])
    assert inspect("m")["digest"] == model.digest()
    assert answers("spam1 w2")[0]["proba"] == model.predict_proba_one("spam1 w2")
    assert f"tokens        {model.tokens}\n" in invoke("inspect", "m").stdout


def test_predict_reads_lines_or_json_and_learns_nothing():
    invoke("train", "all.jsonl", "--model", "m")
    assert [a["label"] for a in answers(input="spam1, spam2\nham1, ham2\n")] == ["spam", "ham"]
    first, second = answers(input=lines([{"id": 1, "text": "qq zz", "label": "ham"}] * 2))
    assert first["proba"] == second["proba"]


def test_an_explanation_for_a_terminal_shows_text_as_text(capsys):
    model = TextClassifier()
    model.learn_many(["[bold]win", "lunch"], ["[red]spam", "ham"])
    model.save("m")
    verdicts.show(lines(answers("--explain", "[bold]win")))
    shown = capsys.readouterr().out
    assert "[red]spam" in shown
    assert re.search(r"win +\+\d\.\d\d +█", shown)


def test_decision_settings_saved_from_python_apply_unless_overridden():
    model = TextClassifier("multinomial", loss={"ham": {"spam": 9}})
    model.learn_many(["prize", "lunch"], ["spam", "ham"])
    model.save("m")
    assert answers("prize")[0]["label"] == "ham"
    assert answers("prize", "--loss", "ham:spam=1")[0]["label"] == "spam"


def test_one_folder_for_each_class_is_mixed_and_read_as_mail(tmp_path):
    for i, message in enumerate(wordy(60)):
        (tmp_path / message["label"]).mkdir(exist_ok=True)
        (tmp_path / message["label"] / f"{i}.eml").write_text(
            f"From: a@b.example\nSubject: hi\n\n{message['text']}\n"
        )
    invoke("train", "ham", "spam", "--model", "m")
    assert inspect("m")["settings"]["mail"]
    assert TextClassifier.load("m").model.counters.table.arrays.blend["returns"][0] > 30
    assert [
        a["label"] for a in answers(input="From: a@b.example\nSubject: hi\n\nspam1\nspam2\n")
    ] == ["spam"]


@pytest.mark.parametrize("variant", ["multinomial", "bernoulli", "complement"])
def test_merged_parts_are_the_whole(variant):
    for name in ("all", "first", "rest"):
        invoke("train", f"{name}.jsonl", "--model", name, "--variant", variant)
    invoke("merge", "rest", "first", "--model", "m")
    assert inspect("m") == inspect("all")


def test_merge_refuses_other_features():
    invoke("train", "first.jsonl", "--model", "a")
    invoke("train", "rest.jsonl", "--model", "b", "--ngrams", 3)
    assert "ngrams" in invoke("merge", "a", "b", "--model", "m", status=1).stderr


@pytest.mark.parametrize("variant", ["gaussian", "multivariate-gaussian", "categorical", "aode"])
def test_the_feature_models_train_and_predict(tmp_path, variant):
    (tmp_path / "t.csv").write_text(TABLE)
    invoke("train", "t.csv", "--model", "m", "--variant", variant)
    assert inspect("m")["class_counts"] == {"a": 2, "b": 2}
    assert answers('{"features": {"x": 5, "y": 5.2}}')[0]["label"] == "b"
    assert [answer["label"] for answer in answers(input=TABLE)] == [*"aabb"]


def test_a_bad_row_of_features_is_an_error_and_the_others_are_learned(tmp_path):
    rows = [{"features": {"x": x}, "label": "a"} for x in (1, 2, "tall", 3)]
    (tmp_path / "t.jsonl").write_bytes(lines(rows))
    invoke("train", "t.jsonl", "--model", "m", "--variant", "gaussian", "--errors", "errors")
    assert inspect("m")["class_counts"] == {"a": 3}
    error = json.loads((tmp_path / "errors").read_bytes())
    assert (error["offset"], error["error"][:11]) == (3, "feature 'x'")


def test_a_model_of_features_cannot_run_on_text():
    save(MultinomialNB(), "m")
    assert (
        "takes features" in invoke("run", "--input", "all.jsonl", "--model", "m", status=1).stderr
    )


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (["inspect", "all.jsonl"], "all.jsonl cannot be loaded: it was not written by stream-nb"),
        (["predict", "--model", "absent", "hi"], "absent: No such file"),
        (["train", "all.jsonl", "--model", "all.jsonl"], "would overwrite"),
        (["train", "all.jsonl", "--model", "m", "--errors", "all.jsonl"], "would overwrite"),
        (["run", "--input", "all.jsonl", "--output", "o", "--errors", "o"], "would overwrite"),
        (["merge", "a", "b", "--model", "absent/m"], "absent/m cannot be written"),
        (["train", "all.jsonl", "--model", "m", "--stop-words", "\udce9"], "can't encode"),
        (["train", "all.jsonl", "--model", "m", "--alpha", "1e-30"], "alpha from 1e-9"),
        (["run", "--input", "all.jsonl", "--variant", "gaussian"], "takes features, not text"),
    ],
)
def test_a_failure_is_one_line(arguments, reason):
    assert reason in invoke(*arguments, status=1).stderr.splitlines()[-1]


def test_the_demo_learns_its_stream():
    shown = invoke("demo", "--messages", 6000).stdout
    assert "6,000 of 6,000" in shown
    assert 0 < float(re.search(r"errors +([\d.]+)%", shown)[1]) < 1


def test_each_file_has_its_own_ids_and_corrections_may_follow(tmp_path):
    def write(name, text, label):
        ids = range(200)
        texts = [{"id": i, "text": text, "label": "ham"} for i in ids if text]
        (tmp_path / name).write_bytes(
            lines(texts + [{"id": i, "label": label} for i in ids if label])
        )
        return name

    invoke("train", write("a.jsonl", "x", "a"), write("b.jsonl", "y", "b"), "--model", "m")
    assert inspect("m")["class_counts"] == {"a": 200, "b": 200}
    invoke("train", write("a.jsonl", "x", None), write("b.jsonl", None, "spam"), "--model", "m")
    assert inspect("m")["class_counts"] == {"spam": 200}


def test_a_default_and_its_stated_value_are_the_same_features():
    invoke("train", "first.jsonl", "--model", "a")
    invoke("train", "rest.jsonl", "--model", "b", "--ngrams", 2)
    invoke("merge", "a", "b", "--model", "m")
    assert sum(inspect("m")["class_counts"].values()) == 200


def test_train_warns_of_a_class_that_looks_like_a_slip(tmp_path):
    (tmp_path / "t.csv").write_text("text,label\nhello,ham\nlunch,ham.\n")
    assert "'ham' and 'ham.' are two classes" in invoke("train", "t.csv", "--model", "m").stderr


def test_one_of_several_files_may_have_a_name_that_is_not_utf8(tmp_path):
    (tmp_path / "caf\udce9.jsonl").write_bytes(lines([{"text": "x", "label": "a"}, {"text": 5}]))
    invoke("train", "first.jsonl", "caf\udce9.jsonl", "--model", "m", "--quiet")
    assert sum(inspect("m")["class_counts"].values()) == 81


@pytest.mark.parametrize("variant", ["gaussian", "categorical"])
def test_features_are_found_in_another_case_and_strange_ones_are_reported(tmp_path, variant):
    (tmp_path / "t.csv").write_text(TABLE)
    invoke("train", "t.csv", "--model", "m", "--variant", variant)
    assert answers(input=TABLE.replace("x,y", "X,Y")) == answers(input=TABLE)
    both = '{"features": {"x": 1, "X": 5}}'
    assert answers(both) == answers('{"features": {"x": 1}}')
    strange = invoke("predict", "--model", "m", input=TABLE.replace("x,y", "p,q"))
    assert not strange.stdout
    assert strange.stderr.count("the model knows none of these features: 'p', 'q'") == 4


def test_a_true_minus_sign_is_a_minus(tmp_path):
    for name, minus in ("plain", "-"), ("typeset", "\N{MINUS SIGN}"):
        (tmp_path / "t.csv").write_text("n,label\n" + f"{minus}1,a\n{minus}2,a\n5,b\n6,b\n" * 2)
        invoke("train", "t.csv", "--model", name, "--variant", "gaussian")
    assert inspect("typeset") == inspect("plain")


def test_corrections_may_be_a_table_and_numeric_labels_are_quoted(tmp_path):
    (tmp_path / "data.csv").write_text("id,text,label\n1,win a prize,0\n2,lunch at noon,0\n")
    (tmp_path / "fix.csv").write_text("id,label\n1,1\n")
    invoke("train", "data.csv", "fix.csv", "--model", "m")
    assert inspect("m")["class_counts"] == {"0": 1, "1": 1}
    assert "1 '1'" in invoke("inspect", "m").stdout


def test_features_that_are_not_in_their_object_are_named(tmp_path):
    (tmp_path / "t.jsonl").write_bytes(lines([{"a": 1, "label": "x"}]))
    logged = invoke("train", "t.jsonl", "--model", "m", "--variant", "gaussian", status=1).stderr
    assert "a label without features: put a row's values in an object" in logged
    assert "found no labelled message that could be learned" in logged


def test_a_threshold_for_no_class_is_warned_of():
    invoke("train", "all.jsonl", "--model", "m")
    logged = invoke(
        "predict", "--model", "m", "hi", "--threshold=spma=9", "--threshold=HAM=2"
    ).stderr
    assert re.findall("no class '(.*)'", logged) == ["spma"]


def test_merging_cannot_pass_the_limit_on_classes():
    for name in "ab":
        model = TextClassifier("multinomial")
        model.learn_many(["x"] * 600, [f"{name}{i}" for i in range(600)])
        model.save(name)
    assert "one class too many" in invoke("merge", "a", "b", "--model", "m", status=1).stderr


def test_a_label_is_not_put_on_a_topic_of_mail():
    flags = "--bootstrap", "127.0.0.1:1", "--topic", "mail", "--format", "email"
    assert "give --feedback or --app" in invoke("label", "0:1", "ham", *flags, status=2).stderr
