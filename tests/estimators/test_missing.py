"""None, NaN and the marks of pandas and polars all mean the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import stream_nb
from stream_nb import InputError, TextClassifier

MARKS = [None, np.nan, np.float32("nan"), pd.NA, pd.NaT]
ON_ROWS = ["MultinomialNB", "BernoulliNB", "GaussianNB", "MultivariateGaussian", "AODE"]
COLUMNS = {"a": [1.0, None, 3.0, 4.0], "b": [2.0, 5.0, None, 1.0]}
ROWS = [{"a": 1.0, "b": 2.0}, {"b": 5.0}, {"a": 3.0}, {"a": 4.0, "b": 1.0}]


def ways_to_write_the_rows():
    frame = pd.DataFrame(COLUMNS)
    yield from ([{"a": mark, "b": mark} | row for row in ROWS] for mark in MARKS)
    yield from (frame, frame.convert_dtypes(), frame.to_dict("records"))
    yield from (pl.DataFrame(COLUMNS), pl.DataFrame(COLUMNS).fill_null(np.nan))


@pytest.mark.parametrize("name", ON_ROWS)
def test_a_missing_value_is_left_out_of_its_row(name):
    plain = getattr(stream_nb, name)()
    plain.learn_many(ROWS, list("xyxy"))
    for rows in ways_to_write_the_rows():
        model = plain.clone()
        model.learn_many(rows, list("xyxy"))
        assert model.digest() == plain.digest()
        assert np.array_equal(model.predict_proba_many(rows), plain.predict_proba_many(ROWS))


@pytest.mark.parametrize("mark", MARKS, ids=repr)
def test_a_missing_field_is_no_text_and_a_missing_message_is_refused(mark):
    model, plain = TextClassifier(), TextClassifier()
    model.learn_one({"body": "hello", "title": mark}, "ham")
    plain.learn_one("hello", "ham")
    assert model.digest() == plain.digest()
    with pytest.raises(InputError, match="row 2: the message is missing"):
        model.predict_many(["hello", mark])


@pytest.mark.parametrize(
    "labels",
    [
        *(["ham", mark] for mark in MARKS),
        pd.Series(["ham", None], dtype="string"),
        pl.Series(["ham", None]),
    ],
)
def test_a_missing_label_is_never_a_class(labels):
    model = TextClassifier()
    with pytest.raises(InputError, match="row 2: the label is missing"):
        model.learn_many(["a", "b"], labels)
    with pytest.raises(InputError, match="the label is missing"):
        model.learn_one("b", labels[1])
    model.predict_then_learn(["a", "b"], labels)
    assert model.class_counts == {"ham": 1}
