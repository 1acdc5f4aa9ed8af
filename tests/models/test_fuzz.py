"""A forged model file or journal entry is refused, or gives a model that works."""

import functools

import numpy as np
import pytest

from stream_nb import TextClassifier
from stream_nb.errors import DamagedError, StateError
from stream_nb.models.counting import changes
from stream_nb.models.counting.arrays import VARIANTS
from stream_nb.models.counting.model import CountingModel
from stream_nb.state.packet import Packet
from tests.fuzzing import accepted_share, forged, resealed, with_effort
from tests.streams import Stream, wordy

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

MESSAGES = list(wordy(24, classes=("ham", "spam", "eggs")))
TEXTS = [message["text"] for message in MESSAGES]
LABELS = [message["label"] for message in MESSAGES]


def check(proba):
    assert proba.shape[1] == 0 or np.allclose(proba.sum(axis=1), 1)


@functools.cache
def trained(variant):
    model = TextClassifier(variant)
    model.learn_many(TEXTS, LABELS)
    return model.state()


def model_files(pick, folder):
    state = trained(pick.choice(VARIANTS))
    model = TextClassifier.from_state(forged(pick, state), {})
    check(model.predict_proba_many(TEXTS))
    model.predict_then_learn(TEXTS[:6], [*LABELS[:5], "new"])
    check(model.predict_proba_many(TEXTS))
    model.digest()
    assert np.isfinite(model.explain_one(TEXTS[0]).log_odds)
    model.unlearn_one(TEXTS[0], LABELS[0], 1.0)
    sound = TextClassifier.from_state(state, {})
    sound.merge(model)
    check(TextClassifier.from_state(resealed(sound.state()), {}).predict_proba_many(TEXTS))


@functools.cache
def journal_entry(variant):
    writer = Stream(variant=variant)
    writer.model.track_changes()
    return changes.to_packet(writer.feed(*MESSAGES).model.take_changes())


def journal_entries(pick, folder):
    variant = pick.choice(VARIANTS)
    reader = Stream(variant=variant, **pick.choice([{}, {"half_life": 8}, {"max_tokens": 9}]))
    reader.feed(*MESSAGES[: pick.choice([0, 9])])
    for change in changes.from_packet(forged(pick, journal_entry(variant))):
        reader.model.apply(change)
    last = reader.feed(*MESSAGES).answers[-1]
    assert sum(last["proba"].values()) == pytest.approx(1)
    CountingModel.from_state(resealed(reader.model.state()))


@with_effort
@pytest.mark.parametrize("case", [model_files, journal_entries])
def test_what_is_forged_is_refused_or_harmless(case, effort, tmp_path):
    assert 0.1 < accepted_share(case, 300 * effort, tmp_path) < 0.9


@pytest.mark.parametrize("variant", ["adaptive", "bernoulli"])
@pytest.mark.parametrize(
    ("name", "number"),
    [("counts", 1e200), ("counts", -1), ("messages", np.nan), ("learned", 0), ("tags", -1)],
)
def test_numbers_that_no_learning_gives_are_refused(variant, name, number):
    meta, arrays = trained(variant)
    with pytest.raises(DamagedError):
        CountingModel.from_state(Packet(meta, arrays | {name: np.full_like(arrays[name], number)}))


def test_a_negative_sum_of_squares_in_the_blend_is_refused():
    meta, arrays = resealed(trained("adaptive"))
    meta["blend"]["gain_squares"][0] = -1e9
    with pytest.raises(DamagedError):
        CountingModel.from_state(Packet(meta, arrays))


def test_a_model_of_a_later_recipe_is_refused():
    meta, arrays = resealed(trained("adaptive"))
    meta["settings"]["recipe"] += 1
    with pytest.raises(StateError, match="newer stream-nb"):
        CountingModel.from_state(Packet(meta, arrays))
