"""Which labels become classes, and what happens to the model when they come and go."""

import random

import pytest

from benchmarks.accuracy import reports
from benchmarks.corpus import Corpus
from stream_nb import TextClassifier
from stream_nb.errors import InputError, Reason
from stream_nb.labels import LabelStore
from stream_nb.models import classes
from stream_nb.models.counting import table
from stream_nb.settings import StateSettings
from tests.streams import Stream, wordy

FLOOD = [{"id": f"o{i}", "text": "hello", "label": f"order-{i}"} for i in range(1000)]


def unlabelled(texts):
    return [{"text": text} for text in texts]


def verdicts(stream, texts):
    return [answer["label"] for answer in stream.feed(*unlabelled(texts)).answers[-len(texts) :]]


def test_a_flood_of_labels_costs_no_token_and_no_verdict_and_can_be_taken_back(data, tmp_path):
    stream = Stream(LabelStore(tmp_path, 0, StateSettings()))
    unseen = []
    for name in ("enron1", "enron2"):
        taught, ham, spam = reports.split(Corpus.read(data / f"corpora/{name}.jsonl.gz"), 0)
        stream.feed(*({"text": text, "label": label} for text, label in taught))
        unseen += [(text, "ham") for text in ham] + [(text, "spam") for text in spam]
    texts, truth = zip(*unseen, strict=True)

    def errors():
        return sum(
            said != label for said, label in zip(verdicts(stream, texts), truth, strict=True)
        )

    errors_before = errors()
    tokens = stream.model.tokens
    digest = stream.model.digest()
    size = stream.model.state().arrays["counts"].nbytes
    stream.feed_in_batches(FLOOD, 100)
    assert stream.model.tokens >= tokens
    assert stream.model.table.evicted == 0
    assert stream.model.state().arrays["counts"].nbytes < 6 * size
    assert errors() <= errors_before + 1
    assert len(stream.errors) == 1002 - len(stream.model.classes) > 990
    assert {error.reason for error in stream.errors} == {Reason.CLASS_REFUSED}
    assert "--classes" in stream.errors[0].error

    stream.feed(*({"id": record["id"], "label": None} for record in FLOOD))
    assert stream.model.digest() == digest
    assert errors() <= errors_before + 1


def test_a_marginal_class_leaves_the_odds_of_the_others_alone_and_wins_its_own_text():
    messages = list(wordy(1000))
    model = TextClassifier()
    model.learn_many([m["text"] for m in messages], [m["label"] for m in messages])
    texts = [m["text"] for m in wordy(100, seed=1)]
    before = model.predict_proba_many(texts)
    phish = "Your mailbox is full: please confirm the password to keep it"
    model.learn_many([phish, *["hello"] * 5], ["phish", *range(5)])
    assert model.predict_one(phish) == "phish"
    assert model.predict_proba_many(texts)[:, :2] == pytest.approx(before, abs=0.02)


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_flood_is_cut_off_at_the_same_label_in_any_batches(monkeypatch, size, copies):
    monkeypatch.setattr(classes, "SMALL_BYTES", 0)
    flood = [record for record in FLOOD[:50] for _ in range(copies)]
    stream = Stream().feed(*wordy(1000)).feed_in_batches(flood, size)
    assert stream.model.classes[2:] == tuple(f"order-{i}" for i in range(8))
    stream.feed(*[FLOOD[0]] * 2, {"text": "a new kind", "label": "phish"})
    assert "phish" in stream.model.classes


def test_only_the_first_thin_class_may_push_tokens_out(monkeypatch):
    stream = Stream().feed(*wordy(1000))
    monkeypatch.setattr(table, "BUDGET", stream.model.tokens * 110)
    stream.feed(*FLOOD)
    assert stream.model.classes[2:] == ("order-0",)
    assert stream.model.table.evicted == 0


@pytest.mark.parametrize("order", ["shuffled", "sorted"])
def test_a_stream_may_really_have_many_classes(monkeypatch, order):
    monkeypatch.setattr(classes, "SMALL_BYTES", 0)
    messages = list(wordy(3000, classes=[f"c{i}" for i in range(200)]))
    if order == "sorted":
        messages.sort(key=lambda message: message["label"])
    stream = Stream().feed_in_batches(messages, 500)
    assert (len(stream.model.classes), stream.errors) == (200, [])


def test_python_refuses_a_flood_whole_but_takes_new_classes_that_recur(monkeypatch):
    monkeypatch.setattr(classes, "SMALL_BYTES", 0)
    messages = list(wordy(1000))
    model = TextClassifier()
    model.learn_many([m["text"] for m in messages], [m["label"] for m in messages])
    with pytest.raises(InputError, match="one more new class"):
        model.learn_many(["hello"] * 40, range(40))
    assert len(model.classes) == 2
    model.learn_many(["hello"] * 120, [*range(40)] * 3)
    assert len(model.classes) == 42


def test_named_classes_are_all_taken_and_no_other(monkeypatch):
    monkeypatch.setattr(classes, "SMALL_BYTES", 0)
    names = ["HAM", "spam", *(record["label"] for record in FLOOD[:30])]
    stream = Stream(classes=names).feed(*wordy(1000), *FLOOD[:31])
    assert len(stream.model.classes) == 32
    (error,) = stream.errors
    assert error.reason == Reason.CLASS_REFUSED
    assert error.error.startswith("label 'order-30' is not among --classes: HAM, spam")


def test_a_stored_class_that_is_not_named_takes_no_more_labels():
    model = TextClassifier()
    model.learn_many(["a", "b", "c"], ["ham", "spam", "sapm"])
    model = TextClassifier.from_state(model.state(), {"classes": ["ham", "spam"]})
    with pytest.raises(InputError, match="not among"):
        model.learn_one("c", "sapm")
    assert model.class_counts == {"ham": 1, "spam": 1, "sapm": 1}


@pytest.mark.parametrize("variant", ["adaptive", "bernoulli"])
def test_taking_many_classes_back_moves_the_table_only_a_few_times(monkeypatch, variant):
    model = TextClassifier(variant)
    kept = {f"kept{i}": f"word{chr(97 + i)}" for i in range(3)}
    lessons = [("hello", i) for i in range(200)] + [(text, y) for y, text in kept.items()] * 3
    weights = [model.learn_one(*lesson) for lesson in lessons]
    moves = []
    reallocate = table.Table._reallocate
    monkeypatch.setattr(table.Table, "_reallocate", lambda *a: moves.append(reallocate(*a)))
    for i in random.Random(0).sample(range(200), 200):
        model.unlearn_one(*lessons[i], weights[i])
    assert len(moves) < 10
    assert model.class_counts == dict.fromkeys(kept, 3)
    assert [model.predict_one(text) for text in kept.values()] == list(kept)


def test_the_classes_keep_their_order_when_one_of_a_few_is_taken_back():
    model = TextClassifier("multinomial")
    model.learn_many([*"abcd"], [*"abcd"])
    model.unlearn_one("b", "b")
    assert model.classes == model.predict_many([*"acd"]) == [*"acd"]


def test_joining_two_classes_is_as_if_they_had_been_one():
    messages = list(wordy(300, classes="abc"))
    joined = [message | {"label": "b" if message["label"] == "a" else "x"} for message in messages]
    model = Stream(variant="multinomial").feed(*messages).model
    model.rename({"a": "b", "b": "x", "c": "x"})
    assert model.digest() == Stream(variant="multinomial").feed(*joined).model.digest()
