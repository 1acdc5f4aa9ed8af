"""A near-copy of what a class has mastered counts as a label, and changes nothing else."""

import numpy as np
import pytest

from stream_nb import TextClassifier
from stream_nb.models.counting import changes, lesson
from tests.streams import wordy

COPY = lesson.COPY / lesson.UNIT
ASKED = [message["text"] for message in wordy(100, seed=1)]


def login_code(number):
    return f"your code for the shop is c{number} and it expires in ten minutes"


def flooded(**keywords):
    model = TextClassifier(**keywords)
    for number, message in enumerate(wordy(200)):
        model.learn_many([message["text"], login_code(number)], [message["label"], "ham"])
    return model


def all_but_the_labels(model):
    table = model.model.counters.table
    return (
        table.keys.tolist(),
        table.counts.tolist(),
        changes.read_blend(table),
        model.p_class("ham"),
        model.predict_proba_many(ASKED).tolist(),
    )


@pytest.mark.parametrize("keywords", [{}, {"half_life": 2000}])
def test_copies_change_only_the_class_counts_and_do_not_age_the_model(keywords):
    model = flooded(**keywords)
    before = all_but_the_labels(model)
    counts = model.class_counts
    model.learn_many(map(login_code, range(1000, 6000)), ["ham"] * 5000)
    assert model.class_counts == counts | {"ham": counts["ham"] + 5000}
    assert all_but_the_labels(model) == before


def test_a_copy_is_unlearned_exactly():
    model = flooded()
    before = (model.digest(), model.class_counts, all_but_the_labels(model))
    assert model.learn_one(login_code(1000), "ham") == COPY
    model.unlearn_one(login_code(1000), "ham", COPY)
    assert (model.digest(), model.class_counts, all_but_the_labels(model)) == before


def test_a_copy_with_the_other_label_is_learned():
    model = flooded()
    before = model.predict_proba_one(login_code(1001))["spam"]
    assert model.learn_one(login_code(1000), "spam") != COPY
    assert model.predict_proba_one(login_code(1001))["spam"] > before


def test_copies_do_not_keep_the_label_before_them_from_being_undone():
    model = flooded()
    before = model.predict_proba_many(ASKED)
    weight = model.learn_one("ham1 w1 w2", "spam")
    assert model.learn_one(login_code(1000), "ham") == COPY
    model.unlearn_one("ham1 w1 w2", "spam", weight)
    assert np.array_equal(model.predict_proba_many(ASKED), before)
