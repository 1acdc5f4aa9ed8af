"""Each model against scikit-learn, SciPy, or numbers that can be worked by hand."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from river import feature_extraction, preprocessing
from scipy import special, stats
from sklearn import datasets, naive_bayes

from stream_nb import (
    AODE,
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MultinomialNB,
    MultivariateGaussian,
    TextClassifier,
)
from stream_nb.errors import InputError, SettingsError

IRIS, SPECIES = datasets.load_iris(return_X_y=True)
COUNTING = [MultinomialNB, BernoulliNB, ComplementNB]
NORMAL = [GaussianNB, MultivariateGaussian]


def dicts(matrix):
    return [dict(enumerate(row)) for row in np.asarray(matrix).tolist()]


def fit(model, matrix, labels):
    model.learn_many(dicts(matrix), labels)
    return model


@pytest.mark.parametrize(
    ("kind", "accuracy"),
    [
        (MultinomialNB, 0.9533),
        (GaussianNB, 0.96),
        (ComplementNB, 0.6667),
        (BernoulliNB, 0.3333),
        (MultivariateGaussian, 0.98),
    ],
)
def test_iris(kind, accuracy):
    model = fit(kind(), IRIS, SPECIES)
    assert round(np.mean(model.predict_many(dicts(IRIS)) == SPECIES), 4) == accuracy
    assert model.predict_one(dict(enumerate([4.4, 3.2, 1.3, 0.2]))) == 0


@pytest.mark.parametrize("kind", COUNTING)
@settings(max_examples=20)
@given(st.integers(0, 2**32), st.integers(2, 5), st.sampled_from([0.01, 1, 3]))
def test_count_models_agree_with_scikit_learn(kind, seed, classes, alpha):
    random = np.random.default_rng(seed)
    matrix = random.poisson(0.6, (40, 30))
    labels = np.append(np.arange(classes), random.integers(classes, size=30 - classes))
    seen = matrix[:30].any(axis=0)

    def expected(matrix):
        reference = getattr(naive_bayes, kind.__name__)(alpha=alpha).fit(matrix[:30, seen], labels)
        return pytest.approx(reference.predict_proba(matrix[30:, seen]), abs=1e-9)

    fractional = matrix * random.uniform(0.1, 2, matrix.shape)
    model = fit(kind(alpha), fractional[:30], labels)
    assert model.predict_proba_many(dicts(fractional[30:])) == expected(fractional)

    words = np.array([a + b for a, b in product("abcdef", "vwxyz")])
    texts = [" ".join(words.repeat(row)) for row in matrix]
    model = TextClassifier(kind.variant, alpha=alpha)
    model.learn_many(texts[:30], labels)
    assert model.predict_proba_many(texts[30:]) == expected(matrix)


def test_gaussian_agrees_with_scikit_learn():
    expected = naive_bayes.GaussianNB(var_smoothing=0).fit(IRIS, SPECIES).predict_proba(IRIS)
    proba = fit(GaussianNB(), IRIS, SPECIES).predict_proba_many(dicts(IRIS))
    assert proba == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("columns", [[0, 1, 2, 3], [0, 2]])
def test_the_full_covariance_agrees_with_scipy_on_the_features_present(columns):
    groups = [IRIS[c == SPECIES][:, columns] for c in range(3)]
    normals = [stats.multivariate_normal(g.mean(axis=0), np.cov(g.T, bias=True)) for g in groups]
    expected = special.softmax([normal.logpdf(IRIS[:, columns]) for normal in normals], axis=0)
    xs = [{column: row[column] for column in columns} for row in IRIS]
    proba = fit(MultivariateGaussian(), IRIS, SPECIES).predict_proba_many(xs)
    assert proba == pytest.approx(expected.T, abs=1e-6)


def test_categorical_agrees_with_scikit_learn():
    matrix = (IRIS - IRIS.min(axis=0)).astype(int)
    expected = naive_bayes.CategoricalNB(alpha=0.5).fit(matrix, SPECIES).predict_proba(matrix)
    proba = fit(CategoricalNB(0.5), matrix, SPECIES).predict_proba_many(dicts(matrix))
    assert proba == pytest.approx(expected, abs=1e-9)


def joint_for_2_s(model):
    rows = zip([1] * 5 + [2] * 5 + [3] * 5, "SMMSSSMMLLLMMLL", strict=True)
    model.learn_many([{"X1": x1, "X2": x2} for x1, x2 in rows], list("--++---+++++++-"))
    return {y: math.exp(s) for y, s in model.joint_log_likelihood({"X1": 2, "X2": "S"}).items()}


def test_joint_probabilities_of_a_small_table():
    assert joint_for_2_s(CategoricalNB(0)) == pytest.approx({"+": 1 / 45, "-": 1 / 15})
    smoothed = joint_for_2_s(CategoricalNB(1, prior_alpha=1))
    assert smoothed == pytest.approx({"+": 5 / 153, "-": 28 / 459})


def test_aode_averages_over_parents():
    plus = 9 / 15 * (4 / 12 * 1 / 6 + 2 / 12 * 1 / 4) / 2
    minus = 6 / 15 * (3 / 9 * 2 / 5 + 4 / 9 * 2 / 6) / 2
    assert joint_for_2_s(AODE()) == pytest.approx({"+": plus, "-": minus})


def test_only_aode_learns_xor():
    rows, labels = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    assert fit(AODE(), rows * 5, labels * 5).predict_many(dicts(rows)) == labels
    assert (fit(CategoricalNB(), rows * 5, labels * 5).predict_proba_many(dicts(rows)) == 0.5).all()


@pytest.mark.parametrize("kind", [CategoricalNB, AODE])
@pytest.mark.parametrize("alpha", [0, 1])
def test_a_category_never_seen_is_no_evidence(kind, alpha):
    model = kind(alpha)
    model.learn_many([{"country": c} for c in ("fr", "fr", "de")], ["a", "a", "b"])
    assert model.predict_proba_one({"country": "jp"}) == pytest.approx({"a": 2 / 3, "b": 1 / 3})


@pytest.mark.parametrize("kind", [CategoricalNB, AODE])
def test_a_row_that_every_class_rules_out_gets_the_priors(kind):
    model = fit(kind(0), [[0, 0], [0, 0], [1, 1]], ["a", "a", "b"])
    assert model.predict_proba_one({0: 0, 1: 1}) == pytest.approx({"a": 2 / 3, "b": 1 / 3})


@pytest.mark.parametrize("kind", NORMAL)
def test_one_row_a_class_is_enough(kind):
    model = fit(kind(), [[1, 1], [5, 5]], ["a", "b"])
    assert model.predict_proba_many(dicts([[1, 1], [1e6, 1e6]])).tolist() == [[1, 0], [0, 1]]
    tiny = fit(kind(), [[1e-140, 0], [5e-140, 1]], ["a", "b"])
    assert sum(tiny.predict_proba_one({0: 1e100, 1: -1e100}).values()) == 1


@pytest.mark.parametrize("kind", NORMAL)
def test_units_and_offsets_change_nothing(kind):
    moved = IRIS * [1e12, 1, 1e-12, 1] + [0, 1e9, 0, 0]
    expected = fit(kind(), IRIS, SPECIES).predict_proba_many(dicts(IRIS))
    proba = fit(kind(), moved, SPECIES).predict_proba_many(dicts(moved))
    assert proba == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("kind", NORMAL)
def test_missing_constant_and_unknown_features_are_no_evidence(kind):
    model = fit(kind(), np.column_stack([IRIS, np.ones(150)]), SPECIES)
    expected = model.predict_proba_one({0: 6, 1: 3})
    assert model.predict_proba_one({0: 6, 1: 3, 2: None, 4: 7, "new": 1}) == pytest.approx(expected)


@pytest.mark.parametrize("kind", NORMAL)
def test_rows_with_gaps_are_learned(kind):
    random = np.random.default_rng(0)
    model = kind()
    xs = [{k: v for k, v in x.items() if random.random() < 0.7} for x in dicts(IRIS)]
    model.learn_many(xs, SPECIES)
    assert np.mean(model.predict_many(dicts(IRIS)) == SPECIES) > 0.93


@pytest.mark.parametrize("kind", [MultivariateGaussian, AODE])
def test_models_of_pairs_refuse_too_many_features(kind):
    model, wide = fit(kind(), [[1, 2]], ["a"]), dict.fromkeys(range(257), 1)
    before = model.digest()
    for label in "ab":
        with pytest.raises(InputError, match="256 features"):
            model.learn_one(wide, label)
        with pytest.raises(InputError, match="256 features"):
            model.learn_many([{0: 1}, wide], ["a", label])
    assert model.digest() == before


@pytest.mark.parametrize("kind", COUNTING)
@pytest.mark.parametrize("bad", [np.inf, -1, "2", 10**5000, 1j], ids=lambda _: "")
def test_one_bad_count_refuses_the_row(kind, bad):
    model = kind()
    with pytest.raises(InputError, match="feature 'bad'"):
        model.learn_one({"good": 1, "bad": bad, "fine": 2}, "a")
    assert (model.classes, model.tokens) == ([], 0)


def test_equal_keys_are_one_feature_and_unstable_keys_are_refused():
    model = MultinomialNB()
    for key in (1, 1.0, True, np.int8(1), np.float32(1), Fraction(1)):
        model.learn_one({(key, "x"): 1}, "a")
    assert model.tokens == 1
    with pytest.raises(InputError, match="every process"):
        model.learn_one({object(): 1}, "a")


def test_bernoulli_counts_what_is_above_its_threshold():
    expected = naive_bayes.BernoulliNB(binarize=2).fit(IRIS, SPECIES).predict_proba(IRIS)
    proba = fit(BernoulliNB(true_threshold=2), IRIS, SPECIES).predict_proba_many(dicts(IRIS))
    assert proba == pytest.approx(expected, abs=1e-9)
    with pytest.raises(SettingsError, match="true_threshold"):
        BernoulliNB(true_threshold=np.nan)


@pytest.mark.parametrize("kind", COUNTING)
@pytest.mark.parametrize("words", [feature_extraction.BagOfWords, feature_extraction.TFIDF])
def test_pipelines_on_text(kind, words):
    texts, labels = ["win cash now", "lunch at noon", "cash prize", "noon meeting"], [1, 0, 1, 0]
    single, batched = words(ngram_range=(1, 2)) | kind(), words(ngram_range=(1, 2)) | kind()
    for text, label in zip(texts, labels, strict=True):
        single.learn_one(text, label)
    batched.learn_many(pd.Series(texts), pd.Series(labels))
    assert [single.predict_one(text) for text in texts] == labels
    assert batched.predict_many(pd.Series(texts)).tolist() == labels


def test_a_pipeline_on_a_data_frame():
    model, frame = preprocessing.StandardScaler() | GaussianNB(), pd.DataFrame(IRIS)
    model.learn_many(frame, pd.Series(SPECIES))
    assert np.mean(model.predict_many(frame) == SPECIES) == 0.96
