"""The first model's worst mistakes and strongest tokens, found by teaching it once more.

A mistake is explained by the model as it stood then: a moment later it has learned the answer.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from stream_nb.estimators.base import Estimator
from stream_nb.estimators.classifier import TextClassifier, create
from stream_nb.evaluation import metrics
from stream_nb.evaluation.results import Evaluation
from stream_nb.evaluation.teaching import Lesson
from stream_nb.settings import Given

_MISTAKES = 10
_WORDS = 12
_SHOWN_CHARACTERS = 600
_MESSAGES_TO_EXPLAIN = 3000


@dataclass(frozen=True)
class Mistake:
    number: int
    text: str
    truth: str
    said: str
    confidence: float
    against: str
    weights: list[tuple[str, float]]
    """Log odds for `said`, and against `against`, by word or feature."""


@dataclass(frozen=True)
class Evidence:
    mistakes: list[Mistake]
    tokens: dict[str, list[tuple[str, float]]]


def find_evidence(
    evaluation: Evaluation, lessons: Sequence[Lesson], given: Given, classes: Sequence[int]
) -> Evidence:
    outcomes, names, model = evaluation.runs[0].outcomes, evaluation.names, create(given)
    wrong = np.flatnonzero(metrics.mistakes(outcomes) & outcomes["foreseeable"])
    worst = wrong[np.argsort(outcomes["p_truth"][wrong], kind="stable")[:_MISTAKES]].tolist()
    mistakes = {}
    for index, x in _replay(model, lessons, names, sorted(worst)):
        outcome = outcomes[index]
        truth, said = names[outcome["truth"]], names[outcome["likeliest"]]
        against, weights = _explain(model, x, said, truth)
        confidence = outcome["p_likeliest"]
        mistakes[index] = Mistake(index + 1, _shown(x), truth, said, confidence, against, weights)

    tokens = {}
    if isinstance(model, TextClassifier):
        xs = [lesson.xs[step] for lesson in lessons for step in lesson.tests.tolist()]
        for number in classes:
            own = np.flatnonzero(evaluation.truth == number)
            stride = 1 + len(own) * len(classes) // _MESSAGES_TO_EXPLAIN
            tokens[names[number]] = _strongest(model, names[number], [xs[i] for i in own[::stride]])
    return Evidence([mistakes[index] for index in worst], tokens)


def _replay(
    model: Estimator, lessons: Sequence[Lesson], names: Sequence[str], stops: Sequence[int]
) -> Iterator[tuple[int, Any]]:
    """Teach every lesson, pausing just before each of some messages is tested."""
    first = 0
    for lesson in lessons:
        labels, done = lesson.labels(names), 0
        for stop in (stop for stop in stops if first <= stop < first + len(lesson.tests)):
            step = lesson.tests[stop - first]
            model.predict_then_learn(lesson.xs[done:step], labels[done:step])
            done = step
            yield stop, lesson.xs[step]
        model.predict_then_learn(lesson.xs[done:], labels[done:])
        first += len(lesson.tests)


def _explain(
    model: Estimator, x: Any, said: str, truth: str
) -> tuple[str, list[tuple[str, float]]]:
    if isinstance(model, TextClassifier):
        found = model.explain_one(x)
        sign, other = (1, found.runner_up) if found.label == said else (-1, found.label)
        return str(other), [(w, sign * odds) for w, odds in islice(found.words.items(), _WORDS)]

    def log_odds(features: dict[Any, Any]) -> float:
        proba = model.predict_proba_one(features)
        chances = np.clip([proba[said], proba[truth]], metrics.LEAST_PROBABILITY, 1)
        return float(np.log(chances[0] / chances[1]))

    alone = [
        (f"{name} = {value}", log_odds({name: value}) - log_odds({})) for name, value in x.items()
    ]
    return truth, sorted(alone, key=lambda pair: -abs(pair[1]))[:_WORDS]


def _strongest(model: TextClassifier, name: str, texts: Sequence[Any]) -> list[tuple[str, float]]:
    """The tokens that add most to the log odds of a class, on average over its messages."""
    totals = defaultdict[str, float](float)
    for found in map(model.explain_one, texts):
        if found.label == name:
            for word, weight in found.words.items():
                totals[word.lower()] += weight
    strongest = sorted(totals, key=totals.__getitem__, reverse=True)[:_WORDS]
    return [(word, totals[word] / len(texts)) for word in strongest if totals[word] > 0]


def _shown(x: Any) -> str:
    text = x.decode(errors="replace") if isinstance(x, bytes) else str(x)
    return text[:_SHOWN_CHARACTERS] + ("…" if len(text) > _SHOWN_CHARACTERS else "")
