"""The laws that every model obeys."""

import copy
import os
import pickle
import random
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import checks, drift, ensemble, evaluate, metrics

import stream_nb
from stream_nb import TextClassifier
from stream_nb.errors import DamagedError, InputError, SettingsError
from stream_nb.state.packet import Packet


def text(dice, lean):
    return " ".join(f"w{dice.randrange(8) + 3 * lean}" for _ in range(dice.randrange(7)))


def counts(dice, lean):
    return {dice.randrange(8) + 3 * lean: dice.randrange(9) / 4 for _ in range(dice.randrange(7))}


def numbers(dice, lean):
    return {name: dice.gauss(lean, 1) for name in dice.sample("abc", 3)}


def categories(dice, lean):
    return {name: dice.randrange(3) + lean for name in dice.sample("abcd", dice.randrange(5))}


class Kind(NamedTuple):
    make: object
    sample: object
    bad: object

    def stream(self, seed, size=30, labels=("a", "b", "c")):
        dice = random.Random(seed)
        leans = [i if i < len(labels) else dice.randrange(len(labels)) for i in range(size)]
        dice.shuffle(leans)
        return [self.sample(dice, lean) for lean in leans], [labels[lean] for lean in leans]

    def trained(self, seed=0, size=30, labels=("a", "b", "c"), **keywords):
        model = self.make(**keywords)
        model.learn_many(*self.stream(seed, size, labels))
        return model


KINDS = {
    **{
        variant: Kind(partial(TextClassifier, variant), text, 7)
        for variant in ("adaptive", "multinomial", "bernoulli", "complement")
    },
    "MultinomialNB": Kind(stream_nb.MultinomialNB, counts, {"x": 1, "y": -1}),
    "BernoulliNB": Kind(stream_nb.BernoulliNB, counts, {"x": 1, "y": "2"}),
    "ComplementNB": Kind(stream_nb.ComplementNB, counts, {"x": 1, "y": np.inf}),
    "GaussianNB": Kind(stream_nb.GaussianNB, numbers, {"x": 1, "y": np.inf}),
    "MultivariateGaussian": Kind(stream_nb.MultivariateGaussian, numbers, {"x": 1, np.nan: 2}),
    "CategoricalNB": Kind(stream_nb.CategoricalNB, categories, {"x": 1, "y": np.inf}),
    "AODE": Kind(stream_nb.AODE, categories, {"x": 1, "y": []}),
}
PAIRING = (stream_nb.AODE, stream_nb.MultivariateGaussian)


def models(names):
    return pytest.mark.parametrize("kind", [KINDS[name] for name in names], ids=list(names))


every_model = models(KINDS)
order_free = models([name for name in KINDS if name != "adaptive"])
unlearning = models([name for name in KINDS if KINDS[name].sample in (text, counts)])


def law(test):
    return settings(max_examples=12)(given(seed=st.integers(0, 2**32))(test))


def assert_same(model, other, kind):
    xs, labels = kind.stream(99, 10)
    assert (model.digest(), model.class_counts) == (other.digest(), other.class_counts)
    assert model.predict_many(xs) == other.predict_many(xs)
    assert (model.predict_then_learn(xs, labels) == other.predict_then_learn(xs, labels)).all()


@every_model
@law
def test_batching_changes_nothing(kind, seed):
    xs, labels = kind.stream(seed)
    labels[seed % 30] = None
    single, batched = kind.make(), kind.make()
    rows = batched.predict_then_learn(xs, labels)
    for x, label, row in zip(xs, labels, rows, strict=True):
        proba = single.predict_proba_one(x)
        assert row.tolist() == [proba.get(name, 0) for name in batched.classes]
        if label:
            single.learn_one(x, label)
    assert batched.predict_many(xs) == [single.predict_one(x) for x in xs]
    assert_same(single, batched, kind)


@every_model
@law
def test_predicting_changes_nothing(kind, seed):
    model, untouched = kind.trained(seed), kind.trained(seed)
    xs = [kind.sample(random.Random(seed), lean) for lean in (0, 50)]
    proba = model.predict_proba_many(xs)
    assert proba.sum(axis=1) == pytest.approx(1)
    assert [list(model.predict_proba_one(x).values()) for x in xs] == proba.tolist()
    assert_same(model, untouched, kind)


@every_model
@law
def test_a_restored_model_is_the_saved_one(kind, seed, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "restored.snb"
    model = kind.trained(seed, prior_alpha=2, threshold={"a": 5}, loss={"b": {"c": 3}})
    stream_nb.save(model, path)
    restored = stream_nb.load(path)
    assert (type(restored), restored.tokens) == (type(model), model.tokens)
    assert_same(model, restored, kind)


@unlearning
@law
def test_unlearning_reverses_learning(kind, seed):
    model = kind.trained(seed)
    before = model.digest(), model.class_counts, model.tokens
    pairs = list(zip(*kind.stream(seed + 1, 8, "abcd"), strict=True))
    weights = [model.learn_one(x, label) for x, label in pairs]
    for (x, label), weight in zip(pairs, weights, strict=True):
        model.unlearn_one(x, label, *([] if weight is None else [weight]))
    assert (model.digest(), model.class_counts, model.tokens) == before


@order_free
@law
def test_neither_order_nor_merging_changes_the_counters(kind, seed):
    xs, labels = kind.stream(seed)
    whole, backwards, left, right = (kind.make() for _ in range(4))
    whole.learn_many(xs, labels)
    backwards.learn_many(xs[::-1], labels[::-1])
    left.learn_many(xs[: seed % 30], labels[: seed % 30])
    right.learn_many(xs[seed % 30 :], labels[seed % 30 :])
    right.merge(left)
    assert whole.digest() == backwards.digest() == right.digest() != kind.trained(seed + 1).digest()
    assert right.predict_proba_one(xs[0]) == pytest.approx(whole.predict_proba_one(xs[0]))


@order_free
@law
def test_a_weight_counts_as_copies(kind, seed, tmp_path_factory):
    xs, labels = kind.stream(seed)
    weighed, copied = kind.trained(), kind.trained()
    for i, (x, label) in enumerate(zip(xs, labels, strict=True)):
        for w in [(3,), (0.25, 0.75), (0,)][i % 3]:
            weighed.learn_one(x, label, w=w)
        copies = [3, 1, 0][i % 3]
        copied.learn_many([x] * copies, [label] * copies)
    stream_nb.save(weighed, path := tmp_path_factory.getbasetemp() / "weighed.snb")
    for model in (weighed, stream_nb.load(path)):
        assert model.predict_proba_many(xs) == pytest.approx(copied.predict_proba_many(xs))


@every_model
def test_weights_may_be_small_or_nothing_but_not_nonsense(kind, tmp_path):
    model, (xs, labels) = kind.make(), kind.stream(0)
    model.learn_one(xs[0], "never", w=0)
    for w in (-1, np.nan, np.inf, "2", None, 1e7):
        with pytest.raises(InputError, match="w must be"):
            model.learn_one(xs[0], "never", w=w)
    assert model.classes == []
    for x, label in zip(xs, labels, strict=True):
        model.learn_one(x, label, w=np.float32(1 / 32))
    stream_nb.save(model, tmp_path / "model")
    assert_same(stream_nb.load(tmp_path / "model"), model, kind)


@unlearning
def test_a_weighed_input_is_unlearned_with_its_weight(kind):
    model, x = kind.trained(), kind.sample(random.Random(0), 1)
    weight = model.learn_one(x, "a", w=2.5)
    model.unlearn_one(x, "a", *([] if weight is None else [weight]), w=2.5)
    assert model.digest() == kind.trained().digest()


@every_model
def test_only_the_stated_classes_are_learned(kind):
    model = kind.trained(labels=[1, 2], classes=[1, 2, 3]).clone(include_attributes=True)
    x = kind.sample(random.Random(0), 0)
    with pytest.raises(InputError, match="classes"):
        model.learn_many([x, x], [3, 4])
    model.learn_one(x, 3)
    assert sorted(model.classes) == [1, 2, 3]


@every_model
def test_river_measures_the_memory_that_a_model_holds(kind):
    assert ensemble.BaggingClassifier(kind.make(), n_models=3)._raw_memory_usage < 1 << 20
    kind.trained()
    names = [f"n{i}x" for i in range(100 if kind.make in PAIRING else 30_000)]
    parts = [names[start : start + 100] for start in range(0, len(names), 100)]
    xs = [" ".join(part) if kind.sample == text else dict.fromkeys(part, 1) for part in parts]
    kind.make().learn_many(xs, ["a"] * len(xs))  # This fills the caches that all models share.
    tracemalloc.start()
    model = kind.make()
    model.learn_many(xs, ["a"] * len(xs))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert model._raw_memory_usage == pytest.approx(held, rel=0.5)


@every_model
def test_copies_are_equal_and_independent(kind):
    ways = (copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m)), lambda m: m.clone({}, True))
    for duplicate in ways:
        model = kind.trained(threshold={"a": 5})
        assert_same(model, duplicate(model), kind)
    assert model.clone().classes == []


@every_model
def test_classes_appear_as_they_come(kind):
    model, x = kind.make(), kind.sample(random.Random(0), 0)
    assert (model.predict_one(x), model.predict_proba_one(x)) == (None, {})
    assert model.predict_proba_many([x]).shape == (1, 0)
    model.learn_one(x, "ham")
    assert (model.predict_one(x), model.decide_one(x)) == ("ham", ("ham", True))
    model.learn_many(*kind.stream(0, 200, ["ham", "spam"]))
    model.learn_one(x, "phish")
    assert list(model.predict_proba_one(x)) == model.classes == ["ham", "spam", "phish"]
    assert model.predict_then_learn([], []).shape == (0, 3)


@order_free
def test_a_tie_goes_to_the_class_learned_first(kind):
    model, x = kind.make(), kind.sample(random.Random(0), 0)
    model.learn_many([x, x], ["z", "a"])
    assert (model.predict_one(x), model.predict_many([x])) == ("z", ["z"])


@every_model
def test_labels_keep_their_type(kind, tmp_path):
    xs, labels = kind.stream(0, 20, [1, "2", 2.5, False, np.int64(7)])
    single, batched = kind.make(), kind.make()
    for x, label in zip(xs, labels, strict=True):
        single.learn_one(x, label)
    batched.learn_many(xs, labels)
    assert single.class_counts == batched.class_counts
    stream_nb.save(single, tmp_path / "model")
    restored = stream_nb.load(tmp_path / "model").classes
    assert sorted(map(repr, restored)) == ["'2'", "1", "2.5", "7", "False"]


@pytest.mark.parametrize("label", [("a", 1), b"a", 2**70, np.inf, "\ud800"], ids=ascii)
def test_a_label_that_would_not_come_back_is_refused_at_save(label, tmp_path):
    model = KINDS["GaussianNB"].trained(labels=["a", label])
    with pytest.raises(InputError, match="cannot be saved"):
        stream_nb.save(model, tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert label in pickle.loads(pickle.dumps(model)).classes


@every_model
def test_bad_input_is_refused_whole(kind):
    model, good = kind.trained(), kind.sample(random.Random(0), 9)
    for call in (
        lambda: model.learn_one(kind.bad, "a"),
        lambda: model.learn_one(kind.bad, "new"),
        lambda: model.learn_one(None, "a"),
        lambda: model.learn_one(good, None),
        lambda: model.learn_one(good, np.nan),
        lambda: model.predict_one(kind.bad),
        lambda: model.learn_many([good, kind.bad], ["new", "a"]),
        lambda: model.learn_many([good, good], ["a", None]),
        lambda: model.learn_many([good, good], ["a"]),
        lambda: model.learn_many(good, "a"),
        lambda: model.learn_many([good] * 1001, range(1001)),
        lambda: model.predict_then_learn([good, kind.bad], ["a", None]),
    ):
        with pytest.raises(InputError):
            call()
    assert_same(model, kind.trained(), kind)


@every_model
def test_bad_keywords_are_refused_by_name(kind):
    for name, value in [("prior_alpha", -1), ("unsure_below", np.nan), ("threshold", {"a": 0})]:
        with pytest.raises(SettingsError, match=name):
            kind.make(**{name: value})


@every_model
def test_loss_and_threshold_move_the_label(kind):
    xs, _ = kind.stream(1, 200, [False, True])
    trained = partial(kind.trained, 0, 60, [False, True])
    plain = trained()
    expected = [plain.predict_proba_one(x)[True] > 0.89 for x in xs]
    assert expected != plain.predict_many(xs)
    assert trained(loss={False: {True: np.float64(89 / 11)}}).predict_many(xs) == expected
    assert list(map(trained(threshold={True: 89 / 11}).predict_one, xs)) == expected


@every_model
def test_fixed_priors_are_applied(kind):
    x = kind.sample(random.Random(0), 0)
    even = kind.trained(labels="ab", priors={"a": 0.5, "b": 0.5}).predict_proba_one(x)
    skewed = kind.trained(labels="ab", priors={"a": 0.99}).predict_proba_one(x)
    assert skewed["a"] / skewed["b"] == pytest.approx(99 * even["a"] / even["b"])
    with pytest.raises(InputError, match="no prior"):
        kind.trained(priors={"a": 0.99, "b": 0.01})


@models([name for name in KINDS if name != "adaptive" and KINDS[name].sample != numbers])
@law
def test_maximum_likelihood_is_never_nan(kind, seed):
    proba = kind.make(alpha=0).predict_then_learn(*kind.stream(seed))
    assert proba[1:].sum(axis=1) == pytest.approx(1)


@every_model
def test_threads_lose_no_update(kind):
    model = kind.make()

    def work(seed):
        xs, labels = kind.stream(seed, 150, range(20))
        for x, label in zip(xs, labels, strict=True):
            model.predict_proba_one(x)
            model.learn_one(x, label)
        model.predict_then_learn(xs, labels)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert sum(model.class_counts.values()) == 1200


@models(["GaussianNB", "MultivariateGaussian", "CategoricalNB", "AODE"])
def test_arrays_that_disagree_are_damage(kind):
    model = kind.trained()
    meta, arrays = model.state()
    for name, array in arrays.items():
        with pytest.raises(DamagedError):
            type(model).from_state(Packet(meta, {**arrays, name: array[..., :-1]}), {})


@models([name for name in KINDS if KINDS[name].sample != text])
def test_empty_data_frames_and_empty_models(kind):
    model = kind.make()
    assert model.predict_proba_many(pd.DataFrame({"a": [1, 2]})).shape == (2, 0)
    assert model.predict_many(pd.DataFrame({"a": [1]})).tolist() == [None]
    model.learn_many(pd.DataFrame(index=range(2)), pd.Series(["a", "b"]))
    assert model.predict_proba_many(pd.DataFrame({"a": []})).shape == (0, 2)
    assert model.predict_many(pd.DataFrame({"a": []})).tolist() == []


@models([name for name in KINDS if KINDS[name].sample != text])
def test_data_frames_give_what_dicts_give(kind):
    xs, labels = kind.stream(0, labels=[1, "1", 2])
    frame = pd.DataFrame(xs, index=range(100, 130))
    frame = frame.fillna(0) if kind.sample == counts else frame
    model, plain = kind.make(), kind.trained(labels=[1, "1", 2])
    model.learn_many(frame, pd.Series(labels))
    proba = model.predict_proba_many(frame)
    assert (list(proba.columns), list(proba.index)) == (plain.classes, list(frame.index))
    assert proba.to_numpy() == pytest.approx(plain.predict_proba_many(xs))
    assert model.predict_many(frame).tolist() == plain.predict_many(xs)


@every_model
def test_it_works_inside_river(kind):
    xs, labels = kind.stream(0, 300, [False, True])
    for model in (
        kind.make(),
        ensemble.BaggingClassifier(kind.make(), n_models=3, seed=0),
        drift.DriftRetrainingClassifier(kind.make()),
    ):
        stream = zip(xs, labels, strict=True)
        assert evaluate.progressive_val_score(stream, model, metrics.Accuracy()).get() > 0.65


@models([name for name in KINDS if not name.islower() or name == "adaptive"])
def test_it_passes_rivers_checks(kind):
    checks.check_estimator(kind.make())


def test_priors_that_leave_out_a_stored_class_are_not_called_damage():
    state = KINDS["GaussianNB"].trained().state()
    with pytest.raises(InputError, match="no prior"):
        stream_nb.GaussianNB.from_state(state, {"priors": {"a": 1}})


def test_the_text_classifier_takes_rivers_dicts_of_fields():
    model, plain = TextClassifier(), TextClassifier()
    model.learn_one({"title": "prize", "body": "claim your", "cc": None}, True)
    plain.learn_one("claim your prize", True)
    assert model.digest() == plain.digest()


def test_feature_names_hash_alike_in_every_process():
    script = (
        "import datetime, stream_nb; model = stream_nb.MultinomialNB();"
        "keys = ['a', b'a', 1, 1.5, None, ('a', 'b'), frozenset('abc'), datetime.date.min];"
        "model.learn_one(dict.fromkeys(keys, 1), 'x'); print(model.tokens, model.digest())"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", script], env={**os.environ, "PYTHONHASHSEED": seed}, text=True
        )
        for seed in "12"
    }
    assert [output.split()[0] for output in outputs] == ["8"]
