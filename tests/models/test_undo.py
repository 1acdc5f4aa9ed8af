"""Taking the latest label back restores the blend too, and so every probability."""

import numpy as np
import pytest

from stream_nb import TextClassifier
from stream_nb.models.counting import changes
from stream_nb.sources import generated
from tests.fuzzing import resealed

ASKED = [message["text"] for message in generated.messages(1000, seed=1)]
HAM = "hey can you send the invoice to my new number? thanks"


@pytest.fixture
def model():
    messages = list(generated.messages(3000))
    model = TextClassifier(tenant_field="user")
    model.learn_many([m["text"] for m in messages], [m["label"] for m in messages])
    return model


def restored(model):
    return TextClassifier.from_state(resealed(model.state()))


def replay(writer, reader):
    entry = resealed(changes.to_packet(writer.model.counters.take_changes()))
    for change in changes.from_packet(entry):
        reader.model.counters.apply(change)


@pytest.mark.parametrize("label", ["ham", "spam", "a slip"])
@pytest.mark.parametrize("message", [HAM, ASKED[0], "", {"text": HAM, "user": "ann"}])
def test_undoing_the_latest_label_restores_every_probability(model, message, label):
    before = model.predict_proba_many(ASKED)
    model.unlearn_one(message, label, model.learn_one(message, label))
    assert np.array_equal(model.predict_proba_many(ASKED), before)


def test_a_label_is_undone_after_a_snapshot(model):
    before = model.predict_proba_many(ASKED)
    weight = model.learn_one(HAM, "spam")
    model = restored(model)
    assert not np.array_equal(model.predict_proba_many(ASKED), before)
    model.unlearn_one(HAM, "spam", weight)
    assert np.array_equal(model.predict_proba_many(ASKED), before)


def test_the_journal_carries_a_label_and_its_undoing(model):
    before = model.predict_proba_many(ASKED)
    heir = restored(model)
    model.model.counters.track_changes()
    weight = model.learn_one(HAM, "spam")
    replay(model, heir)
    assert not np.array_equal(heir.predict_proba_many(ASKED), before)

    follower = restored(heir)
    heir.model.counters.track_changes()
    heir.unlearn_one(HAM, "spam", weight)
    replay(heir, follower)
    assert np.array_equal(heir.predict_proba_many(ASKED), before)
    assert np.array_equal(follower.predict_proba_many(ASKED), before)
