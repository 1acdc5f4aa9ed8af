"""Vowpal Wabbit with the logistic loss: at its defaults, and tuned."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any

from benchmarks.corpus import Corpus

RATES = (0.5, 1.5, 4.0)
_PAIRED_WORDS = 200
_CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_WORD = rf"[{_CJK}]|[^\W{_CJK}]+"
_MARKS_APART = re.compile(rf"{_WORD}|[^\s|:]")  # VW's format reserves | and :.
_MARKS_IN_RUNS = re.compile(rf"{_WORD}|[^\w\s|:]+")


def options(classes: Sequence[str]) -> list[str]:
    """The arguments that make it give a probability for each class."""
    if len(classes) == 2:
        return ["--quiet", "--loss_function=logistic", "--link=logistic"]
    return ["--quiet", "--loss_function=logistic", f"--oaa={len(classes)}", "--probabilities"]


def labels(classes: Sequence[str]) -> dict[str, int]:
    """The number that stands for each class."""
    numbers = (-1, 1) if len(classes) == 2 else range(1, len(classes) + 1)
    return dict(zip(classes, numbers, strict=True))


def words(text: str) -> str:
    """Words, CJK characters and punctuation marks, between blanks."""
    return " ".join(_MARKS_APART.findall(text.lower()))


def distinct_words_and_pairs(text: str) -> str:
    tokens = _MARKS_IN_RUNS.findall(text.lower())
    pairs = map("^".join, pairwise(tokens[:_PAIRED_WORDS]))
    return " ".join(dict.fromkeys([*tokens, *pairs]))


class VowpalWabbit:
    """A model with 24 bits, under river's method names. Close it, to free its table."""

    def __init__(
        self, classes: Sequence[str], features: Callable[[str], str], *arguments: str
    ) -> None:
        from vowpalwabbit import Workspace

        self._labels = labels(classes)
        self._features = features
        self._model: Any = Workspace(arg_list=[*options(classes), "-b24", *arguments])

    @classmethod
    def tuned(cls, classes: Sequence[str], rate: float) -> "VowpalWabbit":
        return cls(classes, distinct_words_and_pairs, f"--learning_rate={rate}")

    def predict_proba_one(self, text: str) -> dict[str, float]:
        return dict(zip(self._labels, self.step(text, None), strict=True))

    def learn_one(self, text: str, label: str) -> None:
        self.step(text, label)

    def step(self, text: str, label: str | None) -> Sequence[float]:
        """Predict, and learn the label if there is one. VW does both in one call."""
        number = "" if label is None else self._labels[label]
        example = self._model.parse(f"{number} | {self._features(text)}")
        if label is None:
            self._model.predict(example)
        else:
            self._model.learn(example)
        proba = example.get_prediction()
        self._model.finish_example(example)
        return (1 - proba, proba) if len(self._labels) == 2 else proba

    def close(self) -> None:
        self._model.finish()


def at_defaults(corpus: Corpus, ngram: int) -> Iterator[Sequence[float]]:
    return _run(VowpalWabbit(corpus.classes, words, f"--ngram={ngram}"), corpus)


def tuned(corpus: Corpus, rate: float) -> Iterator[Sequence[float]]:
    return _run(VowpalWabbit.tuned(corpus.classes, rate), corpus)


def _run(model: VowpalWabbit, corpus: Corpus) -> Iterator[Sequence[float]]:
    with closing(model):
        for text, label in corpus:
            yield model.step(text, label)
