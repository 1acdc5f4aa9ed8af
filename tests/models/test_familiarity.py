"""No evidence means no confidence."""

import pytest

from stream_nb import TextClassifier
from stream_nb.models.counting.tuning import STRETCH_DISCOUNT
from stream_nb.sources import generated

MESSAGES = list(generated.messages(3000))


@pytest.fixture(scope="module")
def model():
    model = TextClassifier()
    model.learn_many([m["text"] for m in MESSAGES], [m["label"] for m in MESSAGES])
    return model


@pytest.mark.parametrize("text", ["", "🦩", "Встретимся завтра утром"])
def test_a_text_with_nothing_known_is_unsure(model, text):
    assert model.familiarity_one(text) == 0
    assert model.decide_one(text).unsure


def test_familiarity_is_the_known_share_against_the_usual_one():
    model = TextClassifier(ngrams=1)
    assert model.familiarity_one("win") == 0
    model.learn_many(["win prize", "lunch today"] * 20, ["spam", "ham"] * 20)
    assert model.familiarity_one("win lunch") == 1
    assert model.familiarity_one("win lunch today yak") == pytest.approx(3 / 4)


def test_strange_words_around_a_known_stretch_cost_only_a_discount():
    model = TextClassifier(ngrams=1)
    model.learn_many(["win prize", "lunch today"] * 20, ["spam", "ham"] * 20)
    text = "gnu elk yak emu win prize lunch today ant bee cod doe eel fox"
    assert model.familiarity_one(text) == pytest.approx(STRETCH_DISCOUNT)
