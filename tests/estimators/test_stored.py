"""A stored model of rows either loads whole or is refused."""

import numpy as np
import pytest

from stream_nb import DamagedError, StateError
from stream_nb.estimators.files import restore
from stream_nb.models import loading
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.tabular import keys
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.state.packet import Packet
from tests.fuzzing import accepted_share, forged, resealed, with_effort

ROWS = [{"a": i % 5, "b": i * 7 % 11, "c": i % 2} for i in range(24)]
LABELS = ["ham", "spam", "eggs"] * 8
KINDS = [*loading.TABULAR, "multinomial"]


def trained(variant, labels=LABELS, **settings):
    make = loading.create if variant in loading.TABULAR else loading.create_for_counts
    model = make(ModelSettings(variant=variant, **settings))
    model.run_batch(ROWS, labels, LEARN)
    return model


def proba(model, rows=ROWS):
    return model.run_batch(rows, [None] * len(rows), PREDICT)


@pytest.mark.parametrize("variant", KINDS)
def test_names_hashed_another_way_are_refused(variant, monkeypatch):
    state = trained(variant).state()
    monkeypatch.setattr(keys, "hash_key", lambda key: 1)
    with pytest.raises(StateError, match="hashed by another version"):
        loading.restore(state)


@pytest.mark.parametrize("variant", loading.TABULAR)
def test_no_part_of_a_packet_goes_unread_or_missing(variant):
    meta, arrays = trained(variant).state()
    changed = [Packet(meta | {"scale": 2}, arrays), Packet(meta, arrays | {"more": np.ones(3)})]
    changed += [Packet({k: meta[k] for k in meta if k != key}, arrays) for key in meta]
    changed += [Packet(meta, {k: arrays[k] for k in arrays if k != key}) for key in arrays]
    changed += [Packet(meta, arrays | {key: arrays[key][:0]}) for key in arrays]
    for state in changed:
        with pytest.raises(DamagedError):
            loading.restore(state)


@pytest.mark.parametrize(
    ("variant", "name", "number"),
    [
        ("multinomial", "totals", 1e308),
        ("gaussian", "moments", 1e308),
        ("multivariate-gaussian", "products", 1e200),
        ("categorical", "learned", 2**63 - 1),
    ],
)
def test_numbers_that_no_learning_gives_are_refused(variant, name, number):
    meta, arrays = trained(variant).state()
    with pytest.raises(DamagedError):
        loading.restore(Packet(meta, arrays | {name: np.full_like(arrays[name], number)}))


@pytest.mark.parametrize("variant", KINDS)
def test_the_largest_numbers_that_can_be_learned_can_be_loaded(variant):
    model = trained(variant)
    low = 1e-200 if variant == "multinomial" else -1e100
    rows = [{"a": 1e100, "b": 1e-200}, {"a": low}, {"b": 0.1, "c": 1e100}] * 50
    model.run_batch(rows, ["ham", "new"] * 75, LEARN)
    loaded = loading.restore(resealed(model.state()))
    assert np.array_equal(proba(loaded, rows), proba(model, rows))


@with_effort
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("variant", KINDS)
def test_forged_model_files_work_or_are_refused(variant, effort, tmp_path):
    state = loading.with_decisions(trained(variant).state(), DecisionSettings())

    def case(pick, folder):
        model = restore(forged(pick, state))
        model.predict_then_learn(ROWS[:2], ["ham", "new"])
        model.digest()
        sound = restore(state)
        sound.merge(model)
        for either in (model, restore(resealed(sound.state()))):
            assert either.predict_proba_many(ROWS).sum(axis=1) == pytest.approx(1)

    assert 0.05 < accepted_share(case, 150 * effort, tmp_path) < 0.9


@pytest.mark.parametrize("variant", loading.TABULAR)
def test_joined_classes_are_as_if_learned_under_one_label(variant):
    decisions = DecisionSettings(threshold={"eggs": 2, "ham": 3}, loss={"spam": {"Eggs": 4}})
    state = loading.with_decisions(
        trained(variant, priors={"ham": 0.25, "eggs": 0.5}).state(), decisions
    )
    state = loading.renamed(state, {"eggs": "ham", "spam": "junk"})
    expected = trained(variant, ["ham", "junk", "ham"] * 8, priors={"ham": 0.75})
    joined = loading.restore(resealed(state))
    assert (joined.digest(), joined.class_counts) == (expected.digest(), expected.class_counts)
    assert proba(joined) == pytest.approx(proba(expected))
    assert loading.stored_decisions(state) == DecisionSettings(
        threshold={"ham": 3}, loss={"junk": {"ham": 4}}
    )
