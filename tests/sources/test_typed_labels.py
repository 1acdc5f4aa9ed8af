"""Labels that are lists or records, as Parquet and Python can have them."""

import numpy as np
import pandas as pd
import pytest

from stream_nb import evaluate
from stream_nb.errors import InputError
from tests.sources.test_unpacking import parquet

REMEDY = r"row 2: a label must be one string or number.*--label-field"


@pytest.mark.parametrize("label", [["a", "b"], ["a"], [], [1, 2], {"name": "a"}])
def test_a_list_or_a_record_is_no_class(read, label):
    content = parquet({"text": ["win", "lunch"], "label": [None, label]})
    with pytest.raises(InputError, match=REMEDY):
        read(content)
    with pytest.raises(InputError, match=REMEDY):
        read(content, labelled=False, label_field="label")


@pytest.mark.parametrize("label", [["a", "b"], ("a", "b"), {"a"}, np.array(["a"])])
def test_nor_is_it_in_a_data_frame(label):
    with pytest.raises(InputError, match=REMEDY):
        evaluate(pd.DataFrame({"text": ["win", "lunch"], "label": ["a", label]}))


def test_where_no_label_is_needed_such_rows_are_unlabelled(read, caplog):
    found = read(parquet({"text": ["win", "lunch"], "labels": [["a"], ["b"]]}), labelled=False)
    assert found.pairs == [("win", None), ("lunch", None)]
    (warning,) = caplog.messages
    assert "'labels' holds ['a']" in warning
