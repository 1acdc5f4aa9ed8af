"""The cap, forgetting, and what the table derives from its counts."""

import mmap
import resource
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_nb import TextClassifier
from stream_nb.models.counting import row_space, table
from stream_nb.models.counting.arrays import LEARN, PREDICT, VARIANTS
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.steps import make_steps
from stream_nb.settings import ModelSettings
from stream_nb.text import Tokenizer, Tokens
from tests import streams
from tests.caps import isolated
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
    monkeypatch.setattr(row_space, "_HUGE_PAGE", mmap.PAGESIZE)
    in_place = Stream().feed_in_batches(messages, 500)
    assert in_place.model.digest() == copied.model.digest()
    assert in_place.answers == copied.answers


@pytest.mark.parametrize("max_tokens", [None, 10**12])
def test_a_large_table_grows_without_being_copied(monkeypatch, max_tokens):
    monkeypatch.setattr(row_space, "_HUGE_PAGE", 64)
    stream = Stream(max_tokens=max_tokens).feed(*wordy(10))
    rows = len(stream.model.table.arrays.keys)
    copies = []
    zeros = row_space._zeros
    monkeypatch.setattr(row_space, "_zeros", lambda size: copies.append(size) or zeros(size))
    stream.feed(*wordy(5000, seed=1))
    assert len(stream.model.table.arrays.keys) > 8 * rows
    assert not any(copies)


def test_a_view_that_is_still_held_does_not_stop_growth(monkeypatch):
    monkeypatch.setattr(row_space, "_HUGE_PAGE", mmap.PAGESIZE)
    array = row_space.GrowingArray(np.int64)
    held = array.first(1000)
    held[:] = 7
    assert array.first(9000).tolist() == [7] * 1000 + [0] * 8000
    assert held.sum() == 7000


def limit_addresses(megabytes):
    """Let this process take so many more addresses than it has."""
    taken = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
    resource.setrlimit(resource.RLIMIT_AS, (taken + (megabytes << 20), resource.RLIM_INFINITY))


def learn_tokens(model, start, stop):
    """Count these numbers as new tokens, half in each of two classes."""
    for first in range(start, stop, 10_000):
        hashes = np.arange(first + 1, first + 10_001, dtype=np.uint64) * np.uint64(2**61 - 1)
        model.learn_one(Tokens.of_one(hashes), first // 10_000 % 2)


def grow_under_a_limit():
    models = [CountingModel(ModelSettings(variant="multinomial")) for _ in range(4)]
    for model in models:
        learn_tokens(model, 0, 20_000)
    limit_addresses(250)
    for model in models:
        learn_tokens(model, 20_000, 500_000)
    sizes = [model.tokens for model in models]
    with pytest.raises(MemoryError):
        learn_tokens(models[0], 500_000, 10_000_000)
    resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
    learn_tokens(models[0], models[0].tokens, 3_000_000)
    return sizes, models[0].tokens, models[0].table.counts.sum()


def test_models_take_few_more_addresses_than_they_use_and_outlive_running_out():
    assert isolated(grow_under_a_limit) == ([500_000] * 4, 3_000_000, 3_000_000)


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
