import inspect
import pickle
from itertools import product

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import stream_nb
from stream_nb.errors import SettingsError
from stream_nb.sklearn import TextClassifier
from tests import vectors

TEXTS = [
    f"{words} {n}" for n in range(20) for words in ("win a prize", "lunch at noon", "reset it")
]
LABELS = ["spam", "ham", "phish"] * 20


def test_its_keywords_are_those_of_the_model():
    ours = inspect.signature(TextClassifier).parameters
    model = inspect.signature(stream_nb.TextClassifier).parameters
    assert model.keys() - ours.keys() == {"classes", "unsure_below"}
    assert all(ours[name].default == model[name].default for name in ours)


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, lambda t: np.array(t)[:, None]])
def test_columns_are_sorted_and_hold_the_models_probabilities(wrap):
    model, plain = TextClassifier().fit(wrap(TEXTS), pd.Series(LABELS)), stream_nb.TextClassifier()
    plain.learn_many(TEXTS, LABELS)
    assert model.classes_.tolist() == ["ham", "phish", "spam"]
    assert (model.predict_proba(wrap(TEXTS)) == plain.predict_proba_many(TEXTS)[:, [1, 2, 0]]).all()
    assert pickle.loads(pickle.dumps(model)).predict(wrap(TEXTS)).tolist() == LABELS


def test_it_works_in_pipelines_and_searches():
    is_spam = np.array(LABELS) == "spam"
    pipeline = make_pipeline(FunctionTransformer(np.char.upper), TextClassifier())
    assert cross_val_score(pipeline, TEXTS, is_spam.astype(int), scoring="roc_auc").min() == 1
    grid = {"textclassifier__alpha": [1e6, 0.5], "textclassifier__variant": ["multinomial"]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(TEXTS, LABELS)
    assert search.best_estimator_[-1].model_.alpha == 0.5
    assert CalibratedClassifierCV(TextClassifier()).fit(TEXTS, LABELS).score(TEXTS, LABELS) == 1


def test_partial_fit_goes_on_and_fit_starts_afresh():
    model = TextClassifier().partial_fit(TEXTS[:2], LABELS[:2], classes=["spam", "ham", "phish"])
    assert model.predict_proba(["reset it"])[0, 1] == 0
    model.partial_fit(TEXTS[2:], LABELS[2:])
    assert model.model_.digest() == TextClassifier().fit(TEXTS, LABELS).model_.digest()
    assert model.fit(["a", "b"], [7, 3]).classes_.tolist() == [3, 7]
    with pytest.raises(NotFittedError):
        clone(model).predict(["a"])


def test_messages_sorted_by_class_are_shuffled():
    texts = [text for _, text in sorted(zip(LABELS, TEXTS, strict=True))]
    fitted = TextClassifier().fit(texts, sorted(LABELS)).model_
    with pytest.warns(UserWarning, match="sorted by class"):
        unshuffled = TextClassifier().partial_fit(texts, sorted(LABELS)).model_
    assert fitted.digest() != unshuffled.digest()
    assert fitted.predict_many(TEXTS) == LABELS


def test_a_weight_counts_as_copies():
    weighed = TextClassifier("multinomial").fit(TEXTS[:3], LABELS[:3], sample_weight=[2, 1, 1])
    copied = TextClassifier("multinomial").fit(TEXTS[:3] + TEXTS[:1], LABELS[:4])
    assert weighed.predict_proba(TEXTS) == pytest.approx(copied.predict_proba(TEXTS))


def test_there_is_always_a_label():
    model = TextClassifier(threshold=dict.fromkeys(LABELS, 1e12)).fit(TEXTS[:3], LABELS[:3])
    assert model.predict(["prize", "lunch"]).tolist() == ["spam", "ham"]


@pytest.mark.parametrize("labels", [["a"], ["a", None], [0.5, 1.7]])
def test_bad_labels_are_refused(labels):
    with pytest.raises(ValueError, match=r"label|samples"):
        TextClassifier().fit(["x", "y"], labels)


def test_each_keyword_is_kept_as_it_was_given():
    keywords = {name: object() for name in inspect.signature(TextClassifier).parameters}
    assert TextClassifier(**keywords).get_params() == keywords


@pytest.mark.parametrize("wrap", [lambda texts: texts, lambda texts: texts.to_frame("text")])
def test_labels_keep_the_index_of_pandas_and_scorers_still_work(wrap):
    index = [f"row {n}" for n in range(60, 0, -1)]
    X, y = wrap(pd.Series(TEXTS, index)), pd.Series(LABELS, index)
    assert TextClassifier().fit(X, y).predict(X[5:]).equals(y[5:])
    assert cross_val_score(TextClassifier(), X, y == "spam", scoring="roc_auc").min() == 1
    assert cross_val_predict(TextClassifier(), X, y).tolist() == LABELS


def test_partial_fit_takes_up_what_set_params_has_changed():
    changes = {"alpha": 0.01, "priors": {"ham": 0.9}, "threshold": {"spam": 1e12}}
    model = TextClassifier("multinomial").partial_fit(TEXTS[:30], LABELS[:30])
    model.set_params(**changes).partial_fit(TEXTS[30:], LABELS[30:])
    expected = TextClassifier("multinomial", **changes).fit(TEXTS, LABELS)
    assert model.predict_proba(TEXTS) == pytest.approx(expected.predict_proba(TEXTS))
    assert model.predict(["prize"]).tolist() != ["spam"]
    model.set_params(threshold=None).partial_fit(TEXTS, LABELS)
    assert model.predict(TEXTS).tolist() == LABELS


@pytest.mark.parametrize("change", [{"ngrams": 3}, {"stop_words": ["a"]}, {"variant": "bernoulli"}])
def test_partial_fit_refuses_a_change_of_what_is_counted(change):
    model = TextClassifier().fit(TEXTS, LABELS)
    before = model.model_.digest()
    with pytest.raises(SettingsError, match=next(iter(change))):
        model.set_params(**change).partial_fit(TEXTS, LABELS)
    assert model.model_.digest() == before
    assert model.fit(TEXTS, LABELS).model_.digest() != before


def test_log_probabilities_are_scikit_learns_where_the_probabilities_underflow():
    texts = ["win prize " * repeats + "lunch" for repeats in (1, 100, 1000)]
    training = ["win prize", "lunch noon today", "reset password"]
    ours = TextClassifier("multinomial").fit(training, LABELS[:3])
    theirs = make_pipeline(CountVectorizer(), MultinomialNB()).fit(training, LABELS[:3])
    assert ours.predict_proba(texts).min() == 0
    assert ours.predict_log_proba(texts) == pytest.approx(theirs.predict_log_proba(texts))


@pytest.mark.parametrize("variant", ["adaptive", "bernoulli", "complement"])
def test_only_a_class_that_was_never_learned_has_an_infinite_log(variant):
    spam, ham = (" ".join(map("".join, product(abc, repeat=6))) for abc in ("abc", "xyz"))
    model = TextClassifier(variant, alpha=1e-9, priors={"ham": 1e-200})
    model.partial_fit([spam, ham], ["spam", "ham"], classes=["eggs", "ham", "spam"])
    texts = [spam, "aaaaaa", ham, ""]
    logs = model.predict_log_proba(iter(texts))
    assert model.predict_proba(texts)[:, 1:].min() == 0
    assert (logs[:, 0] == -np.inf).all()
    assert np.isfinite(logs[:, 1:]).all()
    assert np.exp(logs) == pytest.approx(model.predict_proba(texts))


def test_an_embedding_routes_texts_that_share_no_word_with_the_learned_ones():
    texts, labels = zip(*vectors.TICKETS, strict=True)
    model = clone(TextClassifier(embedding=vectors.MODEL)).fit(texts[:3], labels[:3])
    model.partial_fit(texts[3:], labels[3:])
    copy = pickle.loads(pickle.dumps(model))
    assert copy.predict(list(vectors.REWORDED)).tolist() == list(vectors.REWORDED.values())
    with pytest.raises(SettingsError, match="embedding"):
        model.set_params(embedding=None).partial_fit(texts, labels)


def test_a_frames_column_of_vectors_is_evidence():
    frame = pd.DataFrame(vectors.with_vectors(150))
    frame["vector"] = frame["vector"].map(np.float32)
    model = TextClassifier(embedding_field="vector")
    assert cross_val_score(model, frame, frame["label"], cv=3).mean() > 0.9
    assert cross_val_score(TextClassifier(), frame["text"], frame["label"], cv=3).mean() < 0.5
