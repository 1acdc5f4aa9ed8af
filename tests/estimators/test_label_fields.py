"""The label is never evidence, though it is still a field of the dict or a column of the frame."""

import copy
import random
import warnings

import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import cross_val_score

import stream_nb
from stream_nb import AODE, CategoricalNB, GaussianNB, MultinomialNB, TextClassifier, sklearn
from tests.commands import invoke

pytestmark = pytest.mark.filterwarnings("ignore:the field .* has given away")

PICK = random.Random(0)
LABELS = [PICK.choice(["ham", "spam"]) for _ in range(120)]
CODES = [int(label == "spam") for label in LABELS]
WORDS = ["win", "noon", "spam", "ham", "lunch", "prize", "at", "a", "1"]
TEXTS = [{"body": " ".join(PICK.choices(WORDS, k=4))} for _ in LABELS]
NUMBERS = [{"a": PICK.randrange(3), "b": PICK.randrange(5)} for _ in LABELS]
KINDS = [
    (TextClassifier, TEXTS),
    *((make, NUMBERS) for make in (GaussianNB, CategoricalNB, AODE, MultinomialNB)),
]
every_kind = pytest.mark.parametrize(("make", "rows"), KINDS)


def with_column(rows, name, values):
    return [row | {name: value} for row, value in zip(rows, values, strict=True)]


def taught(model, xs, labels):
    model.learn_many(xs, labels)
    return model


@every_kind
@pytest.mark.parametrize("name", ["label", "kind"])
@pytest.mark.parametrize("labels", [LABELS, CODES], ids=["words", "codes"])
@pytest.mark.parametrize("frame_of", [list, pd.DataFrame, pl.DataFrame])
def test_a_batch_teaches_what_it_would_without_the_label(make, rows, name, labels, frame_of):
    leaking = with_column(rows, name, labels)
    model = taught(make(), frame_of(leaking), labels)
    clean = taught(make(), rows, labels)
    assert model.digest() == clean.digest()
    assert (model.predict_proba_many(leaking) == clean.predict_proba_many(rows)).all()


@every_kind
def test_a_small_frames_label_is_known_by_its_name(make, rows):
    frame = pd.DataFrame(with_column(rows, "kind", LABELS)[:4])
    clean = taught(make(), rows[:4], LABELS[:4])
    assert taught(make(), frame, frame.kind).digest() == clean.digest()


@every_kind
def test_an_encoded_label_is_known_by_its_name(make, rows):
    frame = pd.DataFrame(with_column(rows, "kind", LABELS))
    model = taught(make(), frame, frame.kind.map({"ham": 0, "spam": 1}))
    assert model.digest() == taught(make(), rows, CODES).digest()


@pytest.mark.parametrize(
    ("make", "rows", "name"), [(TextClassifier, TEXTS, "kind"), (CategoricalNB, NUMBERS, "label")]
)
def test_a_column_that_the_labels_were_derived_from_is_left_out(make, rows, name):
    finer = ["phish" if label == "ham" and i % 2 else label for i, label in enumerate(LABELS)]
    frame = pd.DataFrame(with_column(rows, name, finer))
    y = frame[name] == "spam"
    assert taught(make(), frame, y).digest() == taught(make(), rows, y).digest()


def test_a_corrected_label_does_not_let_the_field_back_in():
    corrected = [*LABELS[:100], "other", *LABELS[101:]]
    model = taught(TextClassifier(), with_column(TEXTS, "kind", LABELS), corrected)
    assert model.digest() == taught(TextClassifier(), TEXTS, corrected).digest()


@pytest.mark.parametrize("first", ["ok", "", None])
@pytest.mark.parametrize("labels", [LABELS, CODES], ids=["words", "codes"])
def test_a_short_first_text_does_not_hide_the_label(first, labels):
    rows = [{"body": first}, *TEXTS[1:]]
    model = taught(TextClassifier(), with_column(rows, "kind", LABELS), labels)
    assert model.digest() == taught(TextClassifier(), rows, labels).digest()


def test_no_spelling_of_the_label_is_text():
    leaking = with_column(with_column(TEXTS, "kind", LABELS), "code", CODES)
    with pytest.warns(UserWarning, match="'kind' has given away"):
        model = taught(TextClassifier(), leaking, CODES)
    assert model.digest() == taught(TextClassifier(), TEXTS, CODES).digest()


@every_kind
@pytest.mark.parametrize("name", ["label", "kind"])
def test_one_at_a_time_the_label_changes_no_answer(make, rows, name, tmp_path):
    model = make()
    leaking = with_column(rows, name, CODES)
    for row, label in zip(leaking, CODES, strict=True):
        model.learn_one(row, label)
    model.unsure_below = 0.5
    stream_nb.save(model, tmp_path / "model")
    for each in (model, copy.deepcopy(model), stream_nb.load(tmp_path / "model")):
        assert each.predict_proba_one(rows[0] | {name: 1}) == model.predict_proba_one(rows[0])


def test_a_message_with_its_label_is_explained_and_taken_back_without_it():
    model = taught(TextClassifier(), TEXTS, LABELS)
    digest = model.digest()
    row = {"body": "win big", "kind": "spam"}
    weight = model.learn_one(row, "spam")
    assert "spam" not in model.explain_one(row).words
    model.unlearn_one(row, "spam", weight)
    assert model.digest() == digest


def test_the_label_is_no_feature_field():
    rows = with_column(TEXTS, "label", LABELS)
    model = taught(TextClassifier(text_fields=["body"], feature_fields=["label"]), rows, LABELS)
    assert model.digest() == taught(TextClassifier(), TEXTS, LABELS).digest()


@pytest.mark.parametrize("name", ["label", "kind"])
def test_cross_validation_is_not_flattered(name):
    frame = pd.DataFrame(with_column(TEXTS, name, LABELS))
    for y in (frame[name], frame[name].to_numpy(), CODES):
        expected = cross_val_score(sklearn.TextClassifier(), frame[["body"]], y)
        assert cross_val_score(sklearn.TextClassifier(), frame, y).tolist() == expected.tolist()


def test_good_evidence_is_not_taken_for_the_label():
    nearly = [1 - code if i == 100 else code for i, code in enumerate(CODES)]
    colours = ["red" if code else "blue" for code in CODES]
    with warnings.catch_warnings(action="error"):
        brands = with_column(NUMBERS, "label", [colours[CODES.index(1 - CODES[0])], *colours[1:]])
        assert (
            taught(CategoricalNB(), brands, LABELS).p_feature_given_class("label", "red", "spam")
            > 0.9
        )
        model = taught(CategoricalNB(), with_column(NUMBERS, "colour", colours), LABELS)
        assert model.predict_one({"a": 0, "colour": "blue"}) == "ham"
        texts = [{"id": f"m{i}", "body": f"a {colour} one"} for i, colour in enumerate(colours)]
        assert taught(TextClassifier(), texts, LABELS).predict_many(texts) == LABELS
        model = taught(CategoricalNB(), with_column(NUMBERS, "flag", nearly), CODES)
        assert model.predict_many([{"a": 0, "flag": 0}, {"a": 0, "flag": 1}]) == [0, 1]


def test_a_model_that_a_command_trained_reads_the_same_columns(tmp_path):
    frame = pd.DataFrame(with_column(with_column(TEXTS, "kind", LABELS), "note", ["win"] * 120))
    frame.to_csv(tmp_path / "data.csv", index=False)
    fields = "--text-field", "body", "--label-field", "kind"
    invoke("train", tmp_path / "data.csv", *fields, "--model", tmp_path / "m")
    model = TextClassifier.load(tmp_path / "m")
    expected = model.predict_proba_many(frame.body)
    assert (model.predict_proba_many(frame).to_numpy() == expected).all()
