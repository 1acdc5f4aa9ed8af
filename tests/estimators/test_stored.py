"""A stored model of rows either loads whole or is refused."""

import random
from contextlib import suppress

import numpy as np
import pytest

from stream_nb import DamagedError, StateError, StreamNBError
from stream_nb.models import loading
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.tabular import keys
from stream_nb.settings import DecisionSettings, ModelSettings
from stream_nb.state.packet import Packet, pack, unpack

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


def through_bytes(state):
    return unpack(b"".join(pack(state)))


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
    loaded = loading.restore(through_bytes(model.state()))
    assert np.array_equal(proba(loaded, rows), proba(model, rows))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("variant", KINDS)
def test_forged_numbers_work_or_are_refused(variant):
    meta, arrays = trained(variant).state()
    accepted = 0
    for seed in range(150):
        dice = random.Random(seed)
        name = dice.choice(list(arrays))
        forged = arrays[name].copy()
        number = dice.choice([0, 1, -1, 0.5, 2**45, 2**63 - 1, 5e-324, 1e100, 1e308, np.nan])
        with np.errstate(all="ignore"):
            forged.flat[dice.randrange(forged.size)] = np.array(number).astype(forged.dtype)
        with suppress(StreamNBError):
            model = loading.restore(Packet(meta, arrays | {name: forged}))
            model.learn_one(ROWS[0], "new")
            model.merge(trained(variant))
            assert proba(model).sum(axis=1) == pytest.approx(1)
            accepted += 1
    assert 15 < accepted < 150


@pytest.mark.parametrize("variant", loading.TABULAR)
def test_joined_classes_are_as_if_learned_under_one_label(variant):
    decisions = DecisionSettings(threshold={"eggs": 2, "ham": 3}, loss={"spam": {"Eggs": 4}})
    state = loading.with_decisions(
        trained(variant, priors={"ham": 0.25, "eggs": 0.5}).state(), decisions
    )
    state = loading.renamed(state, {"eggs": "ham", "spam": "junk"})
    expected = trained(variant, ["ham", "junk", "ham"] * 8, priors={"ham": 0.75})
    joined = loading.restore(through_bytes(state))
    assert (joined.digest(), joined.class_counts) == (expected.digest(), expected.class_counts)
    assert proba(joined) == pytest.approx(proba(expected))
    assert loading.stored_decisions(state) == DecisionSettings(
        threshold={"ham": 3}, loss={"junk": {"ham": 4}}
    )
