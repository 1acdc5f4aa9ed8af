"""The models that an experiment compares, and the record of their answers."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from stream_nb.errors import SettingsError
from stream_nb.evaluation.metrics import OUTCOME, Outcomes
from stream_nb.evaluation.teaching import Lesson
from stream_nb.jit.types import Floats
from stream_nb.messages import class_key
from stream_nb.models.decision import Decider
from stream_nb.settings import (
    DecisionSettings,
    ExperimentSettings,
    Given,
    ModelSettings,
    refuse_unknown,
    takes_features,
)


class Learner(Protocol):
    @property
    def classes(self) -> list[Any]: ...

    def predict_then_learn(self, xs: Any, labels: Sequence[str | None], /) -> Floats: ...


def line_up(given: Given) -> list[tuple[str, Given]]:
    """The name and settings of each model: the stated one, then each change that `compare` makes.

    >>> line_up({"alpha": 2, "compare": ["complement,ngrams=2"]})[1][0]
    'complement, alpha=2, ngrams=2'
    """
    changes = map(_changes, ExperimentSettings.pick(given).compare)
    entries = [given, *({**given, **change} for change in changes)]
    if len(set(map(takes_features, entries))) > 1:
        raise SettingsError("--compare: models of text and of features cannot read one file alike")
    return [(_name(entry), entry) for entry in entries]


def _changes(model: str) -> dict[str, str]:
    changes = {}
    for part in model.split(","):
        name, _, value = part.rpartition("=")
        changes[name.strip().replace("-", "_") or "variant"] = value.strip()
    known = ModelSettings.__struct_fields__ + DecisionSettings.__struct_fields__
    refuse_unknown(changes, known, f"--compare {model}")
    return changes


def _name(given: Given) -> str:
    settings, defaults = ModelSettings.pick(given).as_given(), ModelSettings().as_given()
    variant = settings.pop("variant")
    stated = [
        f"{name}={value:.10g}" if isinstance(value, float) else f"{name}={value}"
        for name, value in settings.items()
        if value != defaults[name] and not isinstance(value, dict | tuple)
    ]
    return ", ".join([variant, *stated])


class Candidate:
    def __init__(self, name: str, model: Learner, given: Given) -> None:
        self.name, self.model, self.given = name, model, given
        self._decider = Decider(DecisionSettings.pick(given))
        self._positive = ExperimentSettings.pick(given).positive
        self._parts: list[Outcomes] = []

    def take(self, lesson: Lesson, names: Sequence[str]) -> None:
        proba = self.model.predict_then_learn(lesson.xs, lesson.labels(names))[lesson.tests]
        classes = self.model.classes
        numbers = {name: number for number, name in enumerate(names)}
        number_of = np.array([*map(numbers.__getitem__, classes), -1])  # column -1 is no answer
        by_class = np.zeros((len(proba), len(names) + 1))
        by_class[:, number_of[:-1]] = proba

        found = np.zeros(len(proba), OUTCOME)
        found["truth"], found["foreseeable"] = lesson.truth, lesson.foreseeable
        found["p_truth"] = by_class[np.arange(len(proba)), lesson.truth]
        found["p_likeliest"] = by_class.max(axis=1)
        likeliest = number_of[proba.argmax(axis=1)] if classes else -1
        found["likeliest"] = np.where(found["p_likeliest"] > 0, likeliest, -1)
        verdicts, found["unsure"] = self._decider.decide(classes, proba, lesson.known)
        found["verdict"] = number_of[verdicts]
        watched = by_class[:, self._watched(names)]
        found["p_watched"] = np.where(lesson.known[:, None] < 2, 0.5, watched)
        self._parts.append(found)

    def outcomes(self) -> Outcomes:
        return np.concatenate([np.zeros(0, OUTCOME), *self._parts])

    def _watched(self, names: Sequence[str]) -> list[int]:
        """Which of two classes is the rarer shows only at the end, so both are kept."""
        if self._positive is None:
            return [0, 1]
        number = find_class(self._positive, names)
        return [-1 if number is None else number] * 2


def find_class(label: str, names: Sequence[str]) -> int | None:
    return next((i for i, name in enumerate(names) if class_key(name) == class_key(label)), None)
