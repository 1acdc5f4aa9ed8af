"""`adaptive` keeps the columns of classes that are joined, and adds up their probabilities."""

import copy
import random

import numpy as np
import pytest

from benchmarks.corpus import Corpus
from stream_nb import DamagedError, TextClassifier
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.top_words import top_words
from stream_nb.state.packet import Packet
from tests.commands import invoke
from tests.fuzzing import resealed
from tests.streams import Stream, wordy

GROUPS = {"a": "x", "b": "x", "c": "x", "d": "y", "e": "y"}
MESSAGES = list(wordy(400, classes="abcdef"))
TEXTS = [message["text"] for message in MESSAGES]
LABELS = [message["label"] for message in MESSAGES]
TOPICS = [
    "top_up",
    "transfer",
    "card_payment",
    "cash",
    "card",
    "exchange",
    "verify",
    "pin",
    "refund",
]


def trained(**keywords):
    model = TextClassifier(**keywords)
    model.learn_many(TEXTS, LABELS)
    return model


def joined(model, new_names=GROUPS):
    model = copy.deepcopy(model)
    model.model.rename(new_names)
    return copy.deepcopy(model)


def accuracy_and_confidence(model, pairs):
    texts, labels = zip(*pairs, strict=True)
    is_right = np.array(model.predict_many(texts)) == labels
    return is_right.mean(), model.predict_proba_many(texts).max(axis=1).mean()


@pytest.mark.parametrize(
    ("corpus", "group_of"),
    [
        ("harder/banking77", lambda label: next((t for t in TOPICS if t in label), "other")),
        ("harder/banking77", lambda label: f"group {len(label) % 2}"),
        ("corpora/reuters_r8", lambda label: f"group {len(label) % 3}"),
    ],
    ids=["topics", "arbitrary", "news"],
)
def test_joining_is_as_good_as_retraining_and_calibrated(data, tmp_path, corpus, group_of):
    pairs = list(Corpus.read(data / f"{corpus}.jsonl.gz"))
    random.Random(0).shuffle(pairs)
    grouped = [(text, group_of(label)) for text, label in pairs]
    half, most = len(pairs) // 2, len(pairs) * 3 // 4
    fine, retrained = TextClassifier(), TextClassifier()
    fine.learn_many(*zip(*pairs[:half], strict=True))
    fine.save(tmp_path / "m")
    renames = [f"--rename={label}={group_of(label)}" for label in fine.classes]
    invoke("merge", tmp_path / "m", *renames, "--model", tmp_path / "m")
    model = TextClassifier.load(tmp_path / "m")
    retrained.learn_many(*zip(*grouped[:half], strict=True))
    for _ in ("as joined", "with more labels"):
        accuracy, confidence = accuracy_and_confidence(model, grouped[most:])
        assert accuracy > accuracy_and_confidence(retrained, grouped[most:])[0] - 0.01
        assert confidence == pytest.approx(accuracy, abs=0.02)
        for each in (model, retrained):
            each.learn_many(*zip(*grouped[half:most], strict=True))


def test_a_joined_class_has_the_probability_and_the_counts_of_its_parts():
    fine = trained()
    model = joined(fine)
    parts = np.array(
        [[GROUPS.get(old, old) == new for new in model.classes] for old in fine.classes]
    )
    assert list(model.class_counts.values()) == ([*fine.class_counts.values()] @ parts).tolist()
    expected = fine.predict_proba_many(TEXTS) @ parts
    # A sure class needs no pieces, and a joined one is sure sooner.
    assert model.predict_proba_many(TEXTS) == pytest.approx(expected, abs=0.05)
    assert sum(map(model.p_class, model.classes)) == pytest.approx(1)
    assert top_words(model.model, TEXTS, 3).keys() == {"x", "y", "f"}
    assert 0 < model.p_feature_given_class(TEXTS[0].split()[0], "x") < 1


@pytest.mark.parametrize("keywords", [{}, {"priors": {"x": 0.1}}, {"threshold": {"y": 0.01}}])
def test_explanations_and_decisions_are_about_the_joined_classes(keywords):
    model = joined(trained()).clone(keywords, include_attributes=True)
    for text in TEXTS[:20]:
        why, proba = model.explain_one(text), model.predict_proba_one(text)
        assert why.label == model.predict_one(text)
        assert why.log_odds == pytest.approx(np.log(proba[why.label] / proba[why.runner_up]))
        assert why.base + sum(why.words.values()) == pytest.approx(why.log_odds)


def test_messages_from_before_and_after_the_join_are_taken_back():
    model = TextClassifier()
    weights = list(map(model.learn_one, TEXTS, LABELS))
    model = joined(model)
    digest = model.digest()
    for label in ("x", "y", "new"):
        model.unlearn_one("quite new", label, model.learn_one("quite new", label))
    assert model.digest() == digest
    for label, text, weight in sorted(zip(LABELS, TEXTS, weights, strict=True)):
        model.unlearn_one(text, GROUPS.get(label, label), weight)
        assert sum(model.predict_proba_one(text).values()) == pytest.approx(
            int(bool(model.classes))
        )
    assert (model.classes, model.tokens) == ([], 0)


def test_a_journal_carries_what_a_joined_model_learns():
    stream = Stream(tenant_field="user")
    stream.feed(*(message | {"user": "u"} for message in MESSAGES))
    stream.model.rename(GROUPS)
    writer = stream.model
    reader = CountingModel.from_state(resealed(writer.state()))
    writer.track_changes()
    stream.feed(*wordy(200, seed=1, classes=["x", "y", "new"]))
    assert writer.forget_tenant("u")
    for change in changes.from_packet(resealed(changes.to_packet(writer.take_changes()))):
        reader.apply(change)
    assert (reader.digest(), reader.class_counts) == (writer.digest(), writer.class_counts)
    assert reader.table.subclasses == writer.table.subclasses


def test_merging_and_joining_come_in_either_order():
    first, second = trained(), TextClassifier()
    second.learn_many(TEXTS[::-2], LABELS[::-2])
    joined_first = TextClassifier()
    for part in (first, second):
        joined_first.merge(joined(part))
    first.merge(second)
    expected = joined(first).predict_proba_many(TEXTS)
    assert joined_first.predict_proba_many(TEXTS) == pytest.approx(expected)


def test_joining_in_two_steps_is_joining_in_one():
    at_once = joined(trained(), dict.fromkeys("abcde", "z"))
    in_steps = joined(joined(trained()), {"x": "z", "y": "z"})
    assert in_steps.predict_proba_many(TEXTS) == pytest.approx(at_once.predict_proba_many(TEXTS))


def test_a_slip_that_is_mended_keeps_no_column():
    model = trained()
    model.learn_one(TEXTS[0], "aa")
    assert len(joined(model, {"aa": "a"}).model.counters.table.classes) == 6


@pytest.mark.parametrize("subclass", [[-1, "q"], [3, "q"], ["x", "q"], [0], None])
def test_a_subclass_of_no_class_is_damage(subclass):
    meta, arrays = joined(trained()).state()
    with pytest.raises(DamagedError):
        CountingModel.from_state(
            Packet(meta | {"subclasses": [subclass, *meta["subclasses"][1:]]}, arrays)
        )
