"""river's text classifiers, at their defaults."""

from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.corpus import Corpus


def bayes_pipeline() -> Any:
    from river import feature_extraction, naive_bayes

    return feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()


def multinomial(corpus: Corpus) -> Iterator[Sequence[float]]:
    model = bayes_pipeline()
    classes = corpus.classes
    for text, label in corpus:
        proba = model.predict_proba_one(text)
        yield [proba.get(name, 0.0) for name in classes]
        model.learn_one(text, label)


def tfidf_passive_aggressive(corpus: Corpus) -> Iterator[Sequence[float]]:
    from river import feature_extraction, linear_model

    model: Any = feature_extraction.TFIDF() | linear_model.PAClassifier()
    second = corpus.classes[1]
    for text, label in corpus:
        proba = model.predict_proba_one(text)
        yield proba[False], proba[True]
        model.learn_one(text, label == second)
