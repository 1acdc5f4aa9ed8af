"""`learn_many` warns when the order of a batch would make the adaptive model err."""

import warnings

import pytest

from stream_nb import TextClassifier

SORTED = [label for label in "abc" for _ in range(5)]


def warnings_of(model, labels):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.learn_many([f"about {label}" for label in labels], iter(labels))
    return caught


def test_a_sorted_first_batch_is_learned_with_a_warning_that_names_the_cause():
    model = TextClassifier()
    (warning,) = warnings_of(model, SORTED)
    assert "sorted by class" in str(warning.message)
    assert warning.filename == __file__
    assert model.class_counts == {"a": 5, "b": 5, "c": 5}


@pytest.mark.parametrize(
    "labels", ["abc" * 5, "a" * 15, "aabb", "abcdefghijkl"], ids=["mixed", "one", "few", "distinct"]
)
def test_other_batches_get_no_warning(labels):
    assert warnings_of(TextClassifier(), labels) == []


def test_a_textbook_variant_does_not_mind_the_order():
    assert warnings_of(TextClassifier("multinomial"), SORTED) == []
