"""Lopsided, noisy and sparse labels: `adaptive` against `multinomial`, on two classes."""

import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.corpus import Corpus
from stream_nb import TextClassifier

Rows = NDArray[np.int64]
Course = Callable[[TextClassifier], int]
"""Teaches an empty model, and counts its errors."""

FLIPPED, SPARSE = "5% of labels flipped", "5% of messages labelled"


def errors(corpus: Corpus, seeds: int) -> dict[str, tuple[int, int]]:
    """For each way of teaching, the errors of `adaptive` and of `multinomial` over all seeds."""
    totals = defaultdict[str, Any](int)
    for seed in range(seeds):
        for name, course in _Teacher(corpus, seed).courses():
            models = TextClassifier(), TextClassifier("multinomial")
            totals[name] += np.array([course(model) for model in models])
    return {name: (int(ours), int(textbook)) for name, (ours, textbook) in totals.items()}


class _Teacher:
    """The lopsided courses shuffle the corpus, and are tested on a quarter that is never taught."""

    def __init__(self, corpus: Corpus, seed: int) -> None:
        self._random = np.random.default_rng(seed)
        self._texts = np.array(corpus.texts, object)
        self._spam = np.array(corpus.labels) == min(corpus.classes, key=corpus.labels.count)
        order = self._random.permutation(len(corpus))
        quarter = len(corpus) // 4
        self._train, self._test = np.split(order, [-quarter])
        self._mixed, self._rest = np.split(self._train, [quarter])

    def courses(self) -> Iterator[tuple[str, Course]]:
        train = self._train
        mixed = self._mixed
        rest = self._rest
        for one, other, is_one in (("spam", "ham", self._spam), ("ham", "spam", ~self._spam)):
            few = self._random.random(len(rest)) < 0.03
            orders = {
                f"All the {other}, then all the {one}": (
                    train[~is_one[train]],
                    train[is_one[train]],
                ),
                f"A mixed quarter, then only {one}": (mixed, rest[is_one[rest]]),
                f"A mixed quarter, then {one} and 3% of {other}": (mixed, rest[is_one[rest] | few]),
            }
            for name, parts in orders.items():
                yield name, partial(self._in_order, np.concatenate(parts))
        yield "A mixed quarter, then only its own mistakes", self._on_mistakes
        chosen = self._random.random(len(self._spam)) < 0.05
        yield FLIPPED, partial(self._as_a_stream, (self._spam ^ chosen).tolist())
        sparse = np.where(chosen, self._spam, np.array(None))
        yield SPARSE, partial(self._as_a_stream, sparse.tolist())

    def _in_order(self, rows: Rows, model: TextClassifier) -> int:
        self._teach(rows, model)
        return self._examine(model)

    def _on_mistakes(self, model: TextClassifier) -> int:
        self._teach(self._mixed, model)
        for text, label in zip(
            self._texts[self._rest], self._spam[self._rest].tolist(), strict=True
        ):
            if model.predict_one(text) != label:
                model.learn_one(text, label)
        return self._examine(model)

    def _as_a_stream(self, labels: list[bool | None], model: TextClassifier) -> int:
        proba = model.predict_then_learn(self._texts.tolist(), labels)
        return int((np.array(model.classes)[proba.argmax(axis=1)] != self._spam).sum())

    def _teach(self, rows: Rows, model: TextClassifier) -> None:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "the batch is sorted")  # That is what is measured.
            model.learn_many(self._texts[rows].tolist(), self._spam[rows].tolist())

    def _examine(self, model: TextClassifier) -> int:
        said = model.predict_many(self._texts[self._test].tolist())
        return int((np.array(said) != self._spam[self._test]).sum())
