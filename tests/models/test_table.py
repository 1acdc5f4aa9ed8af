"""The cap, forgetting, and what the table derives from its counts."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import TextClassifier
from stream_nb.models.counting import table
from stream_nb.models.counting.arrays import LEARN, PREDICT, VARIANTS
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import make_steps
from stream_nb.text import Tokenizer
from tests import streams
from tests.streams import Stream, wordy


def spelled(number):
    return "".join(chr(ord("a") + int(digit, 16)) for digit in f"{number:05x}")


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_cap_holds_frequent_tokens_survive_and_learning_goes_on(variant):
    model = TextClassifier(variant=variant, max_tokens=1000)
    for i in range(0, 50_000, 10):
        common, label = ("prize", "spam") if i % 20 else ("lunch", "ham")
        model.learn_one(" ".join([common, *map(spelled, range(i, i + 10))]), label)
        assert model.tokens <= 1000
    assert (model.predict_one("prize"), model.predict_one("lunch")) == ("spam", "ham")
    model.learn_many(["jackpot"] * 20, ["spam"] * 20)
    assert model.explain_one("jackpot").words["jackpot"] > 0
    assert model.predict_one("jackpot") == "spam"


def test_the_default_cap_is_a_budget_whatever_the_number_of_classes(monkeypatch):
    monkeypatch.setattr(table, "BUDGET", 2_000_000)
    stream = Stream().feed(*wordy(5000))
    tokens = stream.model.tokens
    stream.feed(*wordy(3000, seed=1, classes=[f"c{i}" for i in range(60)]))
    arrays = stream.model.table.arrays
    assert stream.model.tokens < tokens
    used = stream.model.tokens * (arrays.counts[0].nbytes + arrays.marks[0].nbytes + 56)
    assert 1_000_000 < used <= 2_000_000


def test_a_table_that_grows_in_place_counts_as_one_that_is_copied(monkeypatch):
    messages = [*wordy(3000), *wordy(3000, seed=1, classes="abc")]
    copied = Stream().feed_in_batches(messages, 500)
    monkeypatch.setattr(table, "_LARGE_BYTES", 0)
    in_place = Stream().feed_in_batches(messages, 500)
    assert len(in_place.model.table._space.keys) > len(in_place.model.table.arrays.keys)
    assert in_place.model.digest() == copied.model.digest()
    assert in_place.answers == copied.answers


@pytest.mark.parametrize("max_tokens", [None, 10**12])
def test_a_large_table_moves_only_once(monkeypatch, max_tokens):
    monkeypatch.setattr(table, "_LARGE_BYTES", 0)
    stream = Stream(max_tokens=max_tokens).feed(*wordy(10))
    first = stream.model.table.arrays
    stream.feed(*wordy(5000, seed=1))
    last = stream.model.table.arrays
    assert len(last.keys) > 8 * len(first.keys)
    assert last.counts.ctypes.data == first.counts.ctypes.data
    assert last.slots.ctypes.data == first.slots.ctypes.data


def test_a_small_model_takes_little_of_the_budget():
    stream = Stream().feed(*wordy(100))
    assert sum(array.nbytes for array in stream.model.table.arrays) < 1_000_000


def test_a_count_halves_in_one_half_life_and_then_leaves():
    stream = Stream(variant="multinomial", half_life=100).feed({"text": "old " * 64, "label": "a"})
    stream.feed(*[{"text": "", "label": "b"}] * 99)
    assert stream.model.table.counts.sum() == pytest.approx(32, abs=0.1)
    stream.feed(*[{"text": "", "label": "b"}] * 1300)
    assert stream.model.tokens == 0
    assert stream.model.class_counts == {"a": 1, "b": 1399}


@pytest.mark.parametrize("variant", VARIANTS)
def test_forgetting_follows_a_change_of_meaning(variant):
    before = (["red", "blue"] * 500, ["a", "b"] * 500)
    after = (["red", "blue"] * 100, ["b", "a"] * 100)
    model = TextClassifier(variant=variant, half_life=40)
    for texts, labels in (before, after):
        model.learn_many(texts, labels)
    assert model.predict_one("red") == "b"


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("limit", [{"max_tokens": 200}, {"half_life": 50}])
def test_eviction_and_forgetting_ignore_batch_sizes(variant, limit):
    messages = list(wordy(600, classes="abc"))
    whole = Stream(variant=variant, **limit).feed(*messages)
    pieces = Stream(variant=variant, **limit).feed_in_batches(messages, 7)
    assert pieces.answers == whole.answers
    assert pieces.model.digest() == whole.model.digest()


@given(st.lists(st.tuples(streams.texts, streams.labels, st.booleans()), max_size=60))
def test_bernoullis_levels_are_those_that_the_counts_imply(lessons):
    classifier = TextClassifier(variant="bernoulli")
    for text, label, _ in lessons:
        classifier.learn_one(text, label)
    for text, label, undone in lessons:
        if undone:
            classifier.unlearn_one(text, label)
    kept = classifier.model.counters.table
    derived = CountingModel.from_state(classifier.state()).table
    assert kept.classes["levels"].tolist() == derived.classes["levels"].tolist()
    for column, size in enumerate(kept.classes["levels"]):
        assert np.array_equal(
            kept.arrays.levels[column, :size], derived.arrays.levels[column, :size]
        )


def test_new_classes_in_one_batch_hold_one_row_of_scores_for_each_message():
    stream, labels = Stream(), [*range(50)] * 4
    tokens = Tokenizer(stream.model.settings).scan(["x"] * len(labels))
    found = stream.model.run(tokens, *make_steps(labels, PREDICT | LEARN))
    held = [part.proba if part.proba.base is None else part.proba.base for part in found]
    assert sum(map(len, held)) == len(labels)
