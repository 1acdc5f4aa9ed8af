"""What an experiment does where the user has not said: the order, and the class to catch."""

import pytest

from stream_nb import TextClassifier, evaluate
from stream_nb.evaluation.positive import usual_positive
from stream_nb.evaluation.sentences import advice


@pytest.mark.parametrize("stated", [{}, {"shuffle": False}])
def test_seeds_keep_the_order_of_a_drifting_stream(generate, stated):
    swapped = {"ham": "spam", "spam": "ham"}
    pairs = generate() + [(text, swapped[label]) for text, label in generate(seed=1)]
    with pytest.warns(UserWarning, match="add --shuffle"):
        result = evaluate(pairs, seeds=3, **stated)
    assert result["by_seed"]["error_pct"] == [evaluate(pairs)["error_pct"]] * 3
    assert result["experiment"]["shuffle"] is False


@pytest.mark.parametrize(
    ("caught", "passed"),
    [
        ("spam", "ham"),
        ("SPAM", "work"),
        ("junk", "inbox"),
        ("adverts", "Ham"),
        ("urgent", "not urgent"),
        ("toxic", "non-toxic"),
        ("1", "0"),
        ("1", "-1"),
        ("True", "False"),
        ("yes", "no"),
    ],
)
def test_the_names_say_which_class_to_catch_however_common_it_is(caught, passed):
    for count in (1, 5, 9):
        assert usual_positive({caught: count, passed: 5}) == caught
        assert usual_positive({passed: 5, caught: count}) == caught


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ({"cats": 9, "dogs": 1}, "dogs"),
        ({"1": 9, "2": 1}, "2"),
        ({"ham": 1, "spam": 9, "news": 1}, "spam"),
        ({"0": 1, "1": 1, "2": 1}, None),
        ({"spam": 1}, None),
    ],
)
def test_other_names_leave_it_to_rarity_or_to_the_user(counts, expected):
    assert usual_positive(counts) == expected


def test_false_alarms_are_ham_even_where_ham_is_rarer(generate):
    labels = ("ham", "spam", "spam")
    model, pairs = TextClassifier(), generate(1000, labels, seed=1)
    model.learn_many(*zip(*generate(labels=labels), strict=True))
    result = evaluate(pairs, model=model)
    assert "1% false alarms ('ham' taken for 'spam'): --threshold spam=" in str(advice(result)[0])
    model.threshold = {"spam": result["threshold"]}
    hams = [text for text, label in pairs if label == "ham"]
    assert 0 < list(model.predict_many(hams)).count("spam") <= 0.01 * len(hams)


def test_the_advice_names_the_rest_of_many_classes(generate):
    result = evaluate(generate(labels="abc"), positive="c")
    assert "(any other class taken for 'c')" in str(advice(result)[0])
