"""What the models that take features share: classes, priors, batches and stored state."""

import math
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain
from typing import Any, Self

import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_nb.jit.types import Floats
from stream_nb.messages import class_key
from stream_nb.models.classes import ClassRules
from stream_nb.models.counting import stored
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.counting.changes import MAX_COUNT
from stream_nb.models.tabular.keys import hash_key
from stream_nb.settings import Given, ModelSettings
from stream_nb.state.packet import Packet, in_range, require, validating

Names = tuple[Hashable, ...]
Arrays = dict[str, NDArray[Any]]


class TabularModel(ABC):
    """A variant supplies its counters and a log likelihood."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.classes: tuple[Hashable, ...] = ()
        self._columns: dict[Hashable, int] = {}
        self._learned: list[int] = []
        self._rules = ClassRules(settings.priors)

    @property
    def class_counts(self) -> dict[Hashable, int]:
        return dict(zip(self.classes, self._learned, strict=True))

    def learn_one(self, names: Names, label: Hashable, values: Any) -> None:
        column = self._columns.get(label)
        if column is None:
            self._rules.admit([label], self._columns)
            self._vet([names])
            column = self._column(label)
        self._add(column, names, values)
        self._learned[column] += 1

    def joint_log_likelihood(self, names: Names, values: Any) -> list[float]:
        """log P(class) + log P(row | class), for each of `classes`."""
        if not self.classes:
            return []
        pairs = zip(self._priors(), self._log_likelihood(names, values), strict=True)
        return [math.log(prior) + score if prior else -math.inf for prior, score in pairs]

    def predict_one(self, names: Names, values: Any) -> list[float]:
        """The probability of each of `classes`. If all of them rule the row out, the priors."""
        scores = self.joint_log_likelihood(names, values)
        best = max(scores, default=0.0)
        odds = [math.exp(score - best) for score in scores] if best > -math.inf else self._priors()
        total = math.fsum(odds)
        return [share / total for share in odds]

    def run_rows(
        self, rows: Sequence[tuple[Names, Any]], labels: Sequence[Hashable], action: int
    ) -> Floats:
        """PREDICT, LEARN or both, for each row. Columns follow `classes` after the call."""
        taught = [row for row, label in zip(rows, labels, strict=True) if label is not None]
        new = self._rules.admit((label for label in labels if label is not None), self._columns)
        self._vet([names for names, _ in taught])
        for name in set(chain.from_iterable(names for names, _ in rows)):
            hash_key(name)  # A name that is refused stops the batch before it starts.
        proba = np.zeros((len(rows) if action & PREDICT else 0, len(self.classes) + new))
        for i, ((names, values), label) in enumerate(zip(rows, labels, strict=True)):
            if action & PREDICT:
                proba[i, : len(self.classes)] = self.predict_one(names, values)
            if action & LEARN and label is not None:
                self.learn_one(names, label, values)
        return proba

    def merge(self, other: Self) -> None:
        stored.refuse_other_features(self.settings, other.settings.as_given())
        self._rules.admit(other.classes, self._columns)
        self._absorb(other.state())

    def state(self) -> Packet:
        meta = {"settings": self.settings.as_given(), "classes": list(self.classes)}
        return Packet(meta, {"learned": np.array(self._learned, np.int64), **self._arrays()})

    @classmethod
    def from_state(cls, state: Packet, given: Given | None = None) -> Self:
        model = cls(stored.settings_of(state, given or {}))
        with validating():
            classes, learned = state.meta["classes"], state.arrays["learned"]
            for name, empty in model.state().arrays.items():
                found = state.arrays[name]
                require(found.dtype == empty.dtype and found.ndim == empty.ndim)
            require(len(learned) == len({*classes}) == len(classes))
            require(in_range(learned, 1, MAX_COUNT))
        model._rules.admit(classes, ())
        with validating():
            model._absorb(state)
        return model

    def digest(self) -> str:
        """A hash that is equal for equal counters, whatever order they were learned in."""
        parts = [
            (class_key(label), self._learned[column], self._summary(column))
            for column, label in enumerate(self.classes)
        ]
        return xxhash.xxh3_128_hexdigest(ascii(sorted(parts)).encode())

    def _absorb(self, state: Packet) -> None:
        self._make_room(state.arrays)
        columns = [self._column(label) for label in state.meta["classes"]]
        self._add_arrays(columns, state.arrays)
        for column, learned in zip(columns, state.arrays["learned"].tolist(), strict=True):
            self._learned[column] += learned

    def _column(self, label: Hashable) -> int:
        if label not in self._columns:
            self._columns[label] = len(self.classes)
            self.classes += (label,)
            self._learned.append(0)
            self._add_class()
        return self._columns[label]

    def _priors(self) -> list[float]:
        if self.settings.priors and any(fixed := self._rules.priors(self.classes)):
            return fixed
        alpha = self.settings.prior_alpha
        total = sum(self._learned) + alpha * len(self._learned)
        return [(learned + alpha) / total for learned in self._learned]

    @property
    @abstractmethod
    def tokens(self) -> int:
        """How many features, or values of features, are known."""

    @abstractmethod
    def knows(self, name: Hashable) -> bool:
        """Whether a row with this feature has been learned."""

    @abstractmethod
    def _vet(self, rows: Sequence[Names]) -> None:
        """Raise if rows with these features cannot be learned."""

    @abstractmethod
    def _add_class(self) -> None: ...

    @abstractmethod
    def _add(self, column: int, names: Names, values: Any) -> None: ...

    @abstractmethod
    def _log_likelihood(self, names: Names, values: Any) -> Iterable[float]: ...

    @abstractmethod
    def _arrays(self) -> Arrays:
        """A copy of the counters."""

    @abstractmethod
    def _make_room(self, arrays: Arrays) -> None:
        """Take in the features of another model's `_arrays`, or raise before anything changes."""

    @abstractmethod
    def _add_arrays(self, columns: list[int], arrays: Arrays) -> None:
        """Add the counters of another model's `_arrays`, whose classes have these columns."""

    @abstractmethod
    def _summary(self, column: int) -> bytes:
        """One class's counters, in a form that does not depend on the order of learning."""
