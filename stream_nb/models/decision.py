"""From probabilities to a verdict."""

from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from stream_nb.messages import class_key
from stream_nb.models.counting.arrays import NO_COSTS, Costs
from stream_nb.models.counting.verdicts import verdicts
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
        self._latest: tuple[list[Hashable], Costs] = ([], NO_COSTS)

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
            winners = np.empty(len(proba), np.int64)
            rows = np.require(proba[:, : len(classes)], np.float64, ["C", "W"])
            verdicts(rows, self.costs(classes), np.empty(rows.shape[1]), winners)
        else:
            winners = proba.argmax(axis=1)
        chance = proba[np.arange(len(proba)), winners]
        said = (winners >= 0) & (chance > 0)
        if known is not None:
            said &= known >= 2
        return np.where(said, winners, -1), ~said | (chance < self.settings.unsure_below)

    def costs(self, classes: Sequence[Hashable]) -> Costs:
        """The thresholds and losses by column, as the kernels take them."""
        if not self.weighs_costs:
            return NO_COSTS
        latest_classes, costs = self._latest
        if list(classes) != latest_classes:
            surcharges = [
                (true, said, loss - (true != said))
                for true, losses in by_column(self.settings.loss, classes).items()
                for said, loss in by_column(losses, classes).items()
            ]
            thresholds = by_column(self.settings.threshold, classes)
            ratios = np.array([thresholds.get(column, 0.0) for column in range(len(classes))])
            costs = Costs(ratios, np.array(surcharges, np.float64).reshape(-1, 3))
            self._latest = (list(classes), costs)
        return costs
