"""From probabilities to a verdict."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_nb.messages import class_key
from stream_nb.settings import DecisionSettings

Value = TypeVar("Value")


def by_column(named: Mapping[str, Value], classes: Sequence[Hashable]) -> dict[int, Value]:
    """Give each class the setting that names it, whatever its type, case and padding."""
    folded = {class_key(name): value for name, value in named.items()}
    names = map(class_key, classes)
    return {column: folded[name] for column, name in enumerate(names) if name in folded}


class Decider:
    """Says the label of least expected loss, within the thresholds.

    >>> decider = Decider(DecisionSettings(loss={"ham": {"spam": 9}}))
    >>> decider.decide(["ham", "spam"], np.array([[0.2, 0.8], [0.05, 0.95]]))
    (array([0, 1]), array([ True, False]))
    """

    def __init__(self, settings: DecisionSettings) -> None:
        self.settings = settings
        self.weighs_costs = bool(settings.loss or settings.threshold)
        self._classes: list[Hashable] = []
        self._surcharges: list[tuple[int, int, float]] = []
        self._ratios: dict[int, float] = {}

    def decide(
        self,
        classes: Sequence[Hashable],
        proba: NDArray[np.float64],
        known: NDArray[np.int64] | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """Return each row's winning column, and whether that verdict is unsure.

        A tie goes to the first class, and a class with probability 0 never wins. The winner is
        -1 where no label may be said, or fewer than two classes are known. For a batch in which
        classes appear, `known` says how many had been learned when each row was scored.
        """
        if len(classes) < 2:
            return np.full(len(proba), -1), np.ones(len(proba), np.bool_)
        if self.weighs_costs:
            merit = self._merit(classes, proba)
            winners = merit.argmax(axis=1)
            said = merit.max(axis=1) > -np.inf
        else:
            winners, said = proba.argmax(axis=1), True
        chance = proba[np.arange(len(proba)), winners]
        said &= chance > 0
        if known is not None:
            said &= known >= 2
        return np.where(said, winners, -1), ~said | (chance < self.settings.unsure_below)

    def _merit(
        self, classes: Sequence[Hashable], proba: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        """1 less each label's expected loss, or minus infinity where it may not be said."""
        if list(classes) != self._classes:
            self._resolve(classes)
        merit = np.where(proba > 0, proba, -np.inf)  # under the 0/1 loss, the probability itself
        for true, said, surcharge in self._surcharges:
            merit[:, said] -= surcharge * proba[:, true]
        if self._ratios:
            passed = np.zeros(proba.shape, np.bool_)
            total = proba.sum(axis=1)
            for column, ratio in self._ratios.items():
                own = proba[:, column]
                passed[:, column] = own >= ratio * (total - own)
                merit[~passed[:, column], column] = -np.inf
            merit[passed.any(axis=1, keepdims=True) & ~passed] = -np.inf
        return merit

    def _resolve(self, classes: Sequence[Hashable]) -> None:
        self._surcharges = [
            (true, said, loss - (true != said))
            for true, losses in by_column(self.settings.loss, classes).items()
            for said, loss in by_column(losses, classes).items()
        ]
        self._ratios = by_column(self.settings.threshold, classes)
        self._classes = list(classes)
