"""Spam that hides in ordinary prose is answered, and explained, by its passage."""

import math
import random
from itertools import product

import pytest

from stream_nb import TextClassifier

STEMS = ["".join(letters) for letters in product("bdfgklm", repeat=3)]
SPAM = [f"{stem}o" for stem in STEMS[:20]]
PROSE = [f"{stem}a" for stem in STEMS[:300]]


def trained(spam_label):
    pick = random.Random(0)
    model = TextClassifier()
    for _ in range(300):
        model.learn_one(" ".join(pick.sample(PROSE, 12)), "ham")
        model.learn_one(" ".join(pick.sample(SPAM, 6)), spam_label)
    return model


def padded(words):
    return " ".join([*PROSE[:75], *words, *PROSE[75:150]])


def test_a_passage_explains_the_answer_by_its_own_words_alone():
    model = trained("spam")
    why = model.explain_one(padded(SPAM[:10]))
    proba = model.predict_proba_one(padded(SPAM[:10]))
    assert why.label == "spam"
    assert why.log_odds == pytest.approx(math.log(proba["spam"] / proba["ham"]))
    assert why.log_odds == pytest.approx(why.base + math.fsum(why.words.values()))
    assert {word for name in why.words for word in name.split()} == set(SPAM[:10])


def test_prose_alone_stays_ham():
    assert trained("spam").predict_one(padded([])) == "ham"


def test_only_the_class_called_spam_has_passages():
    assert trained("sales").predict_one(padded(SPAM[:10])) == "ham"
