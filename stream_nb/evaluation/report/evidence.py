"""The first model's worst mistakes and strongest tokens, found by teaching it once more.

A mistake is explained by the model as it stood then: a moment later it has learned the answer.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from stream_nb.evaluation import metrics
from stream_nb.evaluation.dataset import Dataset, Origin
from stream_nb.evaluation.learners import readable
from stream_nb.evaluation.results import Evaluation
from stream_nb.evaluation.trial import Trial
from stream_nb.messages import Content
from stream_nb.models.adapters import TextModel
from stream_nb.models.protocol import Model, Row
from stream_nb.state.files import portable

_MISTAKES = 10
_WORDS = 12
_SHOWN_CHARACTERS = 600
_MESSAGES_TO_EXPLAIN = 3000

Weights = list[tuple[str, float]]
"""Log odds, by word or feature, the strongest first."""


@dataclass(frozen=True)
class Mistake:
    """A message whose likeliest class was wrong."""

    place: str
    text: str
    truth: str
    said: str
    confidence: float
    weights: Weights
    """The evidence for `said`, and against `truth`."""


@dataclass(frozen=True)
class Evidence:
    """The parts of the report that quote the messages."""

    mistakes: list[Mistake]
    tokens: dict[str, Weights]


def find_evidence(
    evaluation: Evaluation, dataset: Dataset, replay: Trial, classes: Sequence[int]
) -> Evidence:
    """Run `replay`, and explain its worst mistakes on the way. Tokens are found for `classes`."""
    model = replay.model
    assert model
    outcomes = evaluation.runs[0].outcomes
    wrong = outcomes[metrics.mistakes(outcomes) & outcomes["foreseeable"]]
    worst = {
        int(o["record"]): o for o in wrong[wrong["p_truth"].argsort(kind="stable")[:_MISTAKES]]
    }
    origins = dataset.origins(worst)
    mistakes = {}

    def explain_mistake(record: int) -> None:
        outcome = worst[record]
        origin = origins[record]
        x = replay.convert([origin.x])[0]
        said = replay.labels[outcome["likeliest"]]
        truth = replay.labels[outcome["truth"]]
        if isinstance(model, TextModel):
            weights = list(islice(model.explain(x, against=truth).words.items(), _WORDS))
        else:
            weights = _each_feature_alone(model, x, said, truth)
        mistakes[record] = Mistake(
            _place(origin), _excerpt(x), str(truth), str(said), outcome["p_likeliest"], weights
        )

    replay.run(worst, explain_mistake)
    tokens = {}
    if isinstance(model, TextModel):
        for number, xs in _samples(dataset, classes).items():
            tokens[dataset.names[number]] = _strongest(
                model, replay.labels[number], replay.convert(xs)
            )
    return Evidence([mistakes[record] for record in worst], tokens)


def _each_feature_alone(model: Model[Row], row: Row, said: Hashable, truth: Hashable) -> Weights:
    """How far each of a row's values would move the log odds if it were the only one."""

    def log_odds(features: Row) -> float:
        proba = dict(zip(model.classes, model.predict_one(features), strict=True))
        chances = np.clip([proba[said], proba[truth]], metrics.LEAST_PROBABILITY, 1)
        return float(np.log(chances[0] / chances[1]))

    base = log_odds({})
    weights = [(f"{name} = {value}", log_odds({name: value}) - base) for name, value in row.items()]
    return sorted(weights, key=lambda pair: -abs(pair[1]))[:_WORDS]


def _samples(dataset: Dataset, classes: Sequence[int]) -> dict[int, list[Any]]:
    """Some messages of each class, spread evenly over the input."""
    chosen = []
    for number in classes:
        records = np.flatnonzero(dataset.truth == number)
        chosen.append(records[:: 1 + len(records) * len(classes) // _MESSAGES_TO_EXPLAIN])
    samples: dict[int, list[Any]] = {number: [] for number in classes}
    for batch in dataset.messages(np.sort(np.concatenate(chosen))):
        for number, x in zip(batch.taught.tolist(), batch.xs, strict=True):
            samples[number].append(x)
    return {number: xs for number, xs in samples.items() if xs}


def _strongest(model: TextModel, label: Hashable, texts: Sequence[Content]) -> Weights:
    """The tokens that add most to the log odds of a class, on average over its messages."""
    totals = defaultdict[str, float](float)
    for explanation in map(model.explain, texts):
        if explanation.label == label:
            for word, weight in explanation.words.items():
                totals[word.lower()] += weight
    strongest = sorted(totals, key=totals.__getitem__, reverse=True)[:_WORDS]
    return [(word, totals[word] / len(texts)) for word in strongest if totals[word] > 0]


def _place(origin: Origin) -> str:
    """Where a message is: its file and line, and its id if it has one of its own."""
    if not origin.source:
        return f"Message {origin.line:,}"
    place = f"{portable(origin.source)}:{origin.line}"
    is_made_up = origin.id == f"{origin.source}:{origin.line}".encode(errors="replace").decode()
    return place if is_made_up else f"{place} (id {origin.id})"


def _excerpt(x: Any) -> str:
    text = str(readable(x))
    return text[:_SHOWN_CHARACTERS] + ("…" if len(text) > _SHOWN_CHARACTERS else "")
