"""The kernels that write JSON depend on its grammar, and not on one library's layout."""

import json

import numpy as np
import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb.models.objects import objects
from stream_nb.runtime import answers
from stream_nb.text.spelling import END_OF_NAME

texts = st.text('"\\,[]{}: \n\0aé', max_size=70)
values = st.recursive(
    texts | st.integers(-9, 2**63) | st.none() | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)


def answered(column):
    rows = len(column)
    verdicts = answers.Verdicts(["a"], np.ones((rows, 1)), ["a"] * rows, np.zeros(rows, bool))
    return answers.encode(verdicts, 3, {"id": column, "offset": range(rows)})


def expected(column):
    same = {"label": "a", "proba": {"a": 1.0}, "unsure": False, "partition": 3}
    return [{"id": value, **same, "offset": i} for i, value in enumerate(column)]


def other_library(**layout):
    def dumps(value, option=None):
        return json.dumps(value, default=np.ndarray.tolist, **layout).encode()

    return dumps


@given(st.lists(values, min_size=1, max_size=4))
def test_an_answer_has_the_bytes_that_writing_it_alone_gives(column):
    assert answered(column) == list(map(orjson.dumps, expected(column)))


@given(st.lists(st.dictionaries(texts, st.floats(-1e20, 1e20), max_size=3), max_size=4))
def test_an_object_has_the_bytes_that_writing_it_alone_gives(dicts):
    keys = "".join(key + END_OF_NAME for each in dicts for key in each)
    numbers = np.array([number for each in dicts for number in each.values()])
    sizes = np.array([len(each) for each in dicts], np.int64)
    assert objects(keys, numbers, sizes) == list(map(orjson.dumps, dicts))


def test_another_layout_gives_the_same_values(monkeypatch):
    monkeypatch.setattr(
        orjson, "dumps", other_library(separators=(" , ", " : "), ensure_ascii=False)
    )
    column = ["a\\", {"b": [1, "],"]}, None]
    assert list(map(json.loads, answered(column))) == expected(column)
    [written] = objects(f"a{END_OF_NAME}b{END_OF_NAME}", np.array([1.5, 2.0]), np.array([2]))
    assert json.loads(written) == {"a": 1.5, "b": 2.0}


def test_a_library_that_escapes_the_end_of_a_key_is_noticed(monkeypatch):
    monkeypatch.setattr(orjson, "dumps", other_library(ensure_ascii=True))
    with pytest.raises(RuntimeError, match="escaped"):
        objects(f"a{END_OF_NAME}", np.array([1.5]), np.array([1]))
