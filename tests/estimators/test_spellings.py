"""All spellings of a label are one class, in Python as in the commands."""

import pickle
from pathlib import Path

import pytest

import stream_nb
from stream_nb import CategoricalNB, GaussianNB, MultinomialNB, TextClassifier, sklearn
from tests.commands import invoke

PICKLES = Path(__file__).parents[1] / "golden/pickles/version-2"
ROW = {"x": 3}
every_kind = pytest.mark.parametrize(
    ("make", "x"),
    [(TextClassifier, "hi"), (MultinomialNB, ROW), (GaussianNB, ROW), (CategoricalNB, ROW)],
)
SPELLINGS = [["A", "a", " a "], [1.0, "1", 1], ["1", "1.0", 1.0], [True, "true", "TRUE"]]


def with_twins(name="twin-labels"):
    """A model in which an earlier release kept two spellings apart."""
    return pickle.loads((PICKLES / f"{name}.learned.pickle").read_bytes())


@every_kind
@pytest.mark.parametrize("spellings", SPELLINGS, ids=str)
def test_learning_and_merging_agree_on_the_classes(make, x, spellings):
    single, batched, merged = make(), make(), make()
    batched.learn_many([x] * 4, [*spellings, "b"])
    for label in [*spellings, "b"]:
        single.learn_one(x, label)
        part = make()
        part.learn_one(x, label)
        merged.merge(part)
    for model in (single, batched, merged):
        assert repr(model.class_counts) == repr({spellings[0]: 3, "b": 1})
        assert model.p_class(spellings[-1]) == 0.75


def test_any_spelling_takes_a_message_back():
    model = TextClassifier()
    model.learn_many(["win", "noon"], ["Spam", "ham"])
    digest = model.digest()
    model.unlearn_one("prize", "SPAM", model.learn_one("prize", "spam"))
    assert model.digest() == digest


def test_scikit_learn_has_a_column_for_each_class():
    model = sklearn.TextClassifier().fit(["win", "noon", "prize"], ["Spam", "ham", "spam"])
    model.partial_fit(["lunch"], ["HAM"], classes=["SPAM", "other"])
    assert model.classes_.tolist() == ["Spam", "ham", "other"]
    assert model.predict(["prize", "lunch"]).tolist() == ["Spam", "ham"]


def test_a_command_goes_on_with_the_classes_of_python(tmp_path):
    model = TextClassifier()
    model.learn_many(["win", "noon"], [1.0, 0.0])
    model.save(tmp_path / "m")
    line = '{"text": "prize", "label": 1}\n'
    (tmp_path / "in.jsonl").write_text(line)
    invoke(
        "run",
        "--input",
        tmp_path / "in.jsonl",
        "--model",
        tmp_path / "m",
        "--state",
        tmp_path / "s",
    )
    assert stream_nb.load(tmp_path / "s").class_counts == {1.0: 2, 0.0: 1}


@pytest.mark.parametrize("name", ["twin-labels", "twin-labels-rows"])
def test_classes_that_an_earlier_release_kept_apart_stay_apart(name):
    model = with_twins(name)
    counts = model.class_counts
    fresh = model.clone()
    fresh.merge(model)
    assert fresh.digest() == model.digest()
    model.merge(fresh)
    assert model.class_counts == {label: 2 * count for label, count in counts.items()}
    model.learn_one(ROW, model.classes[0])
    model.learn_many([ROW] * 2, [model.classes[1]] * 2)
    assert list(model.class_counts.values()) == [9, 10, 8]


@pytest.mark.parametrize(
    ("rename", "counts"),
    [
        ("a=A", {"A": 8, "b": 4}),
        ("a=c", {"A": 4, "c": 4, "b": 4}),
        ("B=c", {"A": 4, "a": 4, "c": 4}),
    ],
)
def test_a_rename_tells_such_classes_apart(rename, counts, tmp_path):
    stream_nb.save(with_twins(), tmp_path / "m")
    invoke("merge", tmp_path / "m", "--rename", rename, "--model", tmp_path / "m")
    assert stream_nb.load(tmp_path / "m").class_counts == counts
