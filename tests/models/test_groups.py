"""Pieces, feature fields and tenants' layers: counted, explained and taken back like words."""

import math
import random
import tracemalloc

import numpy as np
import pytest

from stream_nb import TextClassifier
from stream_nb.models.counting import changes, lesson
from stream_nb.models.counting.arrays import CASED_PIECES, FIELDS, FOLDED_PIECES, SHAPES, TENANT
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.counting.tuning import FAMILIAR, LEAST_CONFIDENCE
from tests.fuzzing import resealed
from tests.streams import Stream, wordy

KEYWORDS = {"feature_fields": ["sender"], "tenant_field": "user"}
SETTINGS = {"feature_field": ["sender"], "tenant_field": "user"}


def generated(count, seed=0):
    """Messages with a sender and a tenant. One tenant disagrees, and a few texts are long."""
    pick = random.Random(seed)
    for message in wordy(count, seed):
        user = pick.choice(["ann", "bob", "cy", None])
        label = "spam" if user == "cy" and "ham1" in message["text"] else message["label"]
        padding = " ".join(f"w{i:x}" for i in range(60 * (pick.random() < 0.05)))
        text = f"{message['text']} {padding}"
        yield {"text": text, "sender": f"s{pick.randrange(30)}", "user": user}, label


def trained(count=1500, **keywords):
    model = TextClassifier(**KEYWORDS, **keywords)
    model.learn_many(*zip(*generated(count), strict=True))
    return model


def vocabulary(model, group):
    return model.model.counters.table.head["group_vocabulary"][group]


def tempering(model, x):
    """What an unfamiliar text takes off the log odds of two classes. That is part of the base."""
    confidence = np.clip(model.familiarity_one(x) / FAMILIAR, LEAST_CONFIDENCE, 1)
    told = np.sort([*model.predict_proba_one(x).values()])
    untempered = told - (1 - confidence) / 2
    return math.log(untempered[1] / untempered[0]) - math.log(told[1] / told[0])


def test_the_pieces_of_a_text_are_a_stored_format():
    model = TextClassifier()
    model.learn_one("Wín  £50", "spam")
    # " win", "win ", "in £", "n £5", " £50", "£50 "; seven runs of three; the shapes of the six.
    assert [vocabulary(model, g) for g in (FOLDED_PIECES, CASED_PIECES, SHAPES)] == [6, 7, 6]
    assert model.digest() == "37c11f106109e5fb25938da1bcbf54ef"


def test_pieces_recognise_a_word_that_was_never_seen():
    model = TextClassifier()
    model.learn_many(["megajackpot", "lunchmeeting"] * 2, ["spam", "ham"] * 2)
    assert model.predict_many(["superjackpot", "teammeeting"]) == ["spam", "ham"]
    assert list(model.explain_one("superjackpot").words) == ["superjackpot"]


@pytest.mark.parametrize("w", [1, 2.5])
def test_every_kind_of_lesson_is_taken_back_exactly(w):
    model = trained(100)
    digest = model.digest()
    tokens = model.tokens
    lessons = list(generated(1500, seed=1))
    lessons += [(x | {"user": None}, "spam") for x, y in generated(30, seed=2) if y == "ham"]
    weights = [model.learn_one(x, y, w=w) for x, y in lessons]
    assert np.float32(weights).tolist() == weights
    packed = [int(weight * lesson.UNIT) for weight in weights]
    flags = (lesson.REPORTED, lesson.WITH_PIECES, lesson.WITH_TENANT, lesson.DISSENTS)
    for mask in (*flags, 63 << 6, 63 << 12, 63 << 18):
        assert any(number & mask for number in packed)
    assert any(number & lesson.PRIVATE and number != lesson.COPY for number in packed)
    assert lesson.COPY in packed
    for i in random.Random(0).sample(range(len(lessons)), len(lessons)):
        model.unlearn_one(*lessons[i], weights[i], w=w)
    assert (model.digest(), model.tokens) == (digest, tokens)


@pytest.mark.parametrize("limit", [{}, {"max_tokens": 400}, {"half_life": 100}])
def test_a_snapshot_and_a_replay_answer_exactly_as_the_original(limit):
    records = [x | {"label": y} for x, y in generated(600)]
    writer = Stream(**SETTINGS, **limit)
    writer.model.track_changes()
    writer.feed(*records[:300]).model.forget_tenant("ann")
    writer.feed(*records[300:500])
    reader = Stream(**SETTINGS, **limit)
    for change in changes.from_packet(resealed(changes.to_packet(writer.model.take_changes()))):
        reader.model.apply(change)
    restored = Stream(**SETTINGS, **limit)
    restored.engine.model = CountingModel.from_state(resealed(writer.model.state()))
    reader.offset = restored.offset = writer.offset
    expected = writer.feed(*records[500:]).answers[500:]
    assert reader.feed_in_batches(records[500:], 7).answers == expected
    assert restored.feed(*records[500:]).answers == expected


def test_a_tenant_who_disagrees_gets_its_own_verdicts_and_can_start_afresh():
    model = trained()
    users = ("cy", "ann", "new", None)
    asked = [{"text": "ham1 w1 w2", "user": user} for user in users]
    before = model.predict_proba_many(asked)
    assert model.predict_many(asked) == ["spam", "ham", "ham", "ham"]
    assert before[2].tolist() == before[3].tolist()
    model.forget_tenant("cy")
    assert model.predict_proba_many(asked).tolist() == before[[3, 1, 2, 3]].tolist()
    for user in ("ann", "bob"):
        model.forget_tenant(user)
    # What is left of the group belongs to no tenant: the signatures of everyone's reports.
    table = model.model.counters.table
    assert table.tags[table.counts.any(axis=(1, 2))].max() == TENANT


def test_a_tenant_who_agrees_with_a_sure_model_takes_one_token():
    model = TextClassifier(tenant_field="user")
    model.learn_many(["win a prize now", "lunch at noon today"] * 300, ["spam", "ham"] * 300)
    tokens = model.tokens
    model.learn_many([{"text": "win a prize now", "user": i} for i in range(500)], ["spam"] * 500)
    assert model.tokens == tokens + 500


def test_a_field_that_is_new_in_every_message_changes_no_answer_and_takes_a_small_share():
    messages = list(wordy(3000))
    labels = [message["label"] for message in messages]
    plain = TextClassifier(max_tokens=40_000)
    model = TextClassifier(feature_fields=["id"], max_tokens=40_000)
    expected = plain.predict_then_learn([message["text"] for message in messages], labels)
    rows = [{"text": message["text"], "id": message["id"]} for message in messages]
    assert np.array_equal(model.predict_then_learn(rows, labels), expected)
    assert 1500 < vocabulary(model, FIELDS) == model.tokens - plain.tokens <= 2500


@pytest.mark.parametrize("variant", ["adaptive", "multinomial", "bernoulli", "complement"])
def test_a_field_decides_where_the_words_cannot(variant):
    model = TextClassifier(variant, feature_fields=["sender"])
    rows = [{"text": "hello", "sender": sender} for sender in ("bot", "mum")]
    model.learn_many(rows * 20, ["spam", "ham"] * 20)
    assert model.predict_many(rows) == ["spam", "ham"]
    assert next(iter(model.explain_one(rows[0]).words)) == "sender: bot"


@pytest.mark.parametrize("keywords", [{}, {"priors": {"spam": 0.1}}])
@pytest.mark.parametrize("count", [6, 1500])
def test_the_words_explain_all_that_depends_on_which_words_they_are(count, keywords):
    """Had a stage's share been left out of the words, it would show in the base."""
    model = trained(count, **keywords)
    with_tenant = 0
    for x, _ in generated(60, seed=2):
        why = model.explain_one(x)
        proba = model.predict_proba_one(x)
        assert why.log_odds == pytest.approx(math.log(proba[why.label] / proba[why.runner_up]))
        assert why.log_odds == pytest.approx(why.base + math.fsum(why.words.values()))
        shared = model.explain_one(x | {"user": None})
        sign = 1 if shared.label == why.label else -1
        shared_odds = shared.log_odds + tempering(model, x | {"user": None})
        assert why.log_odds + tempering(model, x) - why.tenant == pytest.approx(sign * shared_odds)
        assert ("tenant" in why.as_json(), shared.tenant) == (why.tenant != 0, 0)
        with_tenant += why.tenant != 0
    assert with_tenant > 5

    table = model.model.counters.table
    table.class_blend["bias"] = table.class_blend["slope"] = 0
    bases = [model.explain_one(x).base + tempering(model, x) for x, _ in generated(60, seed=2)]
    assert np.ptp(np.abs(bases)) < 1e-9


def test_explaining_a_huge_text_takes_no_memory_for_each_class():
    text = " ".join(f"w{i}" for i in range(20_000))
    peaks = []
    for classes in (2, 2, 200):  # The first may have to compile.
        model = TextClassifier("multinomial")
        model.learn_many([f"w{i}" for i in range(classes)], range(classes))
        tracemalloc.start()
        why = model.explain_one(text)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert set(why.words) == {f"w{why.label}", f"w{why.runner_up}"}
    assert peaks[2] < 1.1 * peaks[1]
