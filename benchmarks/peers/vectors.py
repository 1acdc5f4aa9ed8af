"""Logistic regression on a sentence embedding's vectors, scaled to unit length."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

from benchmarks.corpus import Corpus
from stream_nb.jit.types import Floats

RATES = (0.125, 0.25, 0.5, 1, 2)
_INVERSE_PENALTY = 30


def online(corpus: Corpus, vectors: Floats, rate: float) -> Iterator[Sequence[float]]:
    """Predict each message, and then take a step of AdaGrad on it."""
    columns = {label: column for column, label in enumerate(corpus.classes)}
    weights = np.zeros((len(columns), vectors.shape[1]))
    squares = np.full_like(weights, 1e-8)
    for vector, label in zip(normalize(vectors), corpus.labels, strict=True):
        proba = softmax(weights @ vector)
        yield proba.tolist()
        proba[columns[label]] -= 1
        gradient = np.outer(proba, vector)
        squares += gradient**2
        weights -= rate * gradient / np.sqrt(squares)


def centred(vectors: Floats) -> Floats:
    """Take from each unit vector the mean of those so far, which helps `online`."""
    units = normalize(vectors)
    return np.asarray(units - units.cumsum(axis=0) / np.arange(1, len(units) + 1)[:, None])


def in_batch(vectors: Floats, labels: Sequence[str], unseen: Floats) -> list[str]:
    """Fit scikit-learn's model to convergence, and give the labels of the `unseen` vectors."""
    model = LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000).fit(normalize(vectors), labels)
    return list(model.predict(normalize(unseen)))
