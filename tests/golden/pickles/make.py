"""Pickle one of every kind of model, and note what each knows and answers.

Run it with a release's code, never with today's, and name a new folder beside this file:

    PYTHONPATH=RELEASE python tests/golden/pickles/make.py tests/golden/pickles/version-2
"""

import copy
import importlib.util
import json
import pickle
import sys
from pathlib import Path

from river import feature_extraction

import stream_nb

LABELS = ["spam", "ham", "phish"] * 4
TEXTS = ["win a prize", "lunch at noon?", "reset it now"] * 3 + ["win it", "at noon", "reset"]
COUNTS = [dict.fromkeys(text.split(), 1 + i % 2) for i, text in enumerate(TEXTS)]
ROWS = [{"a": i % 3 * 5 + i % 2, "b": i * 7 % 5} for i in range(len(LABELS))]
RECORDS = [
    {"body": text, "sender": f"s{i % 3}@example.org", "user": f"u{i % 2}"}
    for i, text in enumerate(TEXTS)
]
IS_FIRST_RELEASE = not importlib.util.find_spec("stream_nb.sklearn")
MAILS = [f"Subject: {text}\nFrom: a@example.org\n\n{text}" for text in TEXTS]
DECISIONS = {"threshold": {"spam": 2}, "loss": {"ham": {"spam": 3}}, "unsure_below": 0.6}
FIELDS = {"text_fields": ["body"], "feature_fields": ["sender"], "tenant_field": "user"}


def cases():
    """Each name, with an empty model, its inputs and their labels."""
    text = stream_nb.TextClassifier
    yield "empty", text(), TEXTS, []
    for variant in ("adaptive", "multinomial", "bernoulli", "complement"):
        yield variant, text(variant), TEXTS, LABELS
    keywords = {"alpha": 0.5, "stop_words": {"a"}, "half_life": 100}
    if not IS_FIRST_RELEASE:
        keywords["classes"] = LABELS[:3]
        yield "one-stop-word", text("multinomial", stop_words="noon"), TEXTS, LABELS
        yield "tenants", text(**FIELDS), RECORDS, LABELS
    yield "keywords", text("multinomial", **keywords, **DECISIONS), TEXTS, LABELS
    yield "mail", text(mail=True), MAILS, LABELS
    yield "multinomial-counts", stream_nb.MultinomialNB(0.5), COUNTS, LABELS
    yield "bernoulli-counts", stream_nb.BernoulliNB(true_threshold=1), COUNTS, LABELS
    yield "complement-counts", stream_nb.ComplementNB(), COUNTS, LABELS
    yield "gaussian", stream_nb.GaussianNB(**DECISIONS), ROWS, LABELS
    yield "multivariate-gaussian", stream_nb.MultivariateGaussian(), ROWS, LABELS
    yield "categorical", stream_nb.CategoricalNB(), ROWS, LABELS
    yield "aode", stream_nb.AODE(), ROWS, LABELS
    yield "odd-labels", stream_nb.MultinomialNB(), COUNTS, [("a", 1), b"b", True] * 4
    yield "twin-labels", stream_nb.MultinomialNB(), COUNTS, ["A", "a", "b"] * 4
    yield "twin-labels-rows", stream_nb.CategoricalNB(), ROWS, [1, "1", "b"] * 4
    yield "pipeline", feature_extraction.BagOfWords() | stream_nb.MultinomialNB(), TEXTS, LABELS


def facts_of(model, xs):
    """What an estimator knows, and what a copy of it answers."""
    estimator = model[-1] if hasattr(model, "steps") else model
    answering = copy.deepcopy(model)
    return {
        "kind": type(estimator).__name__,
        "variant": estimator.variant,
        "class_counts": repr(estimator.class_counts),
        "tokens": estimator.tokens,
        "digest": estimator.digest(),
        "inputs": xs[:3],
        "proba": [list(answering.predict_proba_one(x).values()) for x in xs[:3]],
        "verdicts": [repr(answering.predict_one(x)) for x in xs[:3]],
    }


def main(folder):
    folder.mkdir()
    facts = {}
    for name, model, xs, labels in cases():
        for x, label in zip(xs, labels, strict=False):
            model.learn_one(x, label)
        facts[name] = facts_of(model, xs)
        (folder / f"{name}.learned.pickle").write_bytes(pickle.dumps(model))
        model.predict_one(xs[0])
        (folder / f"{name}.predicted.pickle").write_bytes(pickle.dumps(model, protocol=5))
    if not IS_FIRST_RELEASE:
        from stream_nb import sklearn

        fitted = sklearn.TextClassifier("multinomial").fit(TEXTS, LABELS)
        facts["sklearn"] = facts_of(fitted.model_, TEXTS)
        (folder / "sklearn.learned.pickle").write_bytes(pickle.dumps(fitted))
        fitted.predict(TEXTS)
        (folder / "sklearn.predicted.pickle").write_bytes(pickle.dumps(fitted, protocol=5))
    (folder / "facts.json").write_text(json.dumps(facts) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
