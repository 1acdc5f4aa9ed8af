"""What the tabular models share: classes, priors, batches and stored state."""

import math
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec
import numpy as np
import xxhash
from numpy.typing import NDArray

from stream_nb.jit.types import Floats
from stream_nb.messages import ClassNames, class_key
from stream_nb.models.classes import ClassRules, renamed_classes
from stream_nb.models.counting import stored
from stream_nb.models.counting.arrays import LEARN, PREDICT
from stream_nb.models.counting.changes import MAX_COUNT
from stream_nb.models.protocol import Row
from stream_nb.models.tabular import rows
from stream_nb.models.tabular.keys import check_hashing, hash_key, hashing_fingerprint
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import Packet, in_range, require, validating

CLASS_SETTINGS = frozenset({"variant", "prior_alpha", "priors", "classes"})
"""The settings that every model of rows uses."""
LEAST_WEIGHT = 1e-9
"""A row with less weight is not learned, since its class's variances could overflow."""

Names = tuple[Hashable, ...]
Arrays = dict[str, NDArray[Any]]
Values = TypeVar("Values")
"""A row's values, in the form that a variant counts them."""


class TabularHeader(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The header of a tabular model's packet. One with any other field is refused."""

    settings: dict[str, Any]
    classes: list[Any]
    takes_dicts: bool
    key_hashing: str
    keywords: dict[str, Any] = {}
    """The decisions that were saved with the model."""


class TabularModel(ABC, Generic[Values]):
    """A `Model` of rows. A variant supplies its encoding, its counters and a log likelihood."""

    SETTINGS: ClassVar[frozenset[str]] = CLASS_SETTINGS
    takes_rows = True

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.classes: tuple[Hashable, ...] = ()
        self._columns: dict[Hashable, int] = {}
        self._learned: list[int] = []
        self._weights: list[float] = []
        """The sum of the weights of each class's rows."""
        self._rules = ClassRules(settings.priors, settings.classes)

    @property
    def class_counts(self) -> dict[Hashable, int]:
        return dict(zip(self.classes, self._learned, strict=True))

    def class_priors(self) -> list[float]:
        """P(class), for each of `classes`."""
        if self.settings.priors and any(fixed := self._rules.priors(self.classes)):
            return fixed
        alpha = self.settings.prior_alpha
        total = sum(self._weights) + alpha * len(self._weights)
        return [(weight + alpha) / total for weight in self._weights]

    def check(self, x: Row) -> None:
        self._encode(x)

    def learn_one(self, x: Row, label: Hashable, w: float = 1.0) -> float:
        names, values = self._encode(x)
        if w >= LEAST_WEIGHT:
            if label not in self._columns:
                label = ClassNames(self.classes).find(label)
            self._learn(names, values, label, w)
        return 1.0

    def joint_log_likelihood(self, x: Row) -> list[float]:
        """log P(class) + log P(row | class), for each of `classes`."""
        return self._scores(*self._encode(x))

    def predict_one(self, x: Row) -> list[float]:
        return self._predict(*self._encode(x))

    def run_batch(self, xs: Sequence[Row], labels: Sequence[Hashable], action: int) -> Floats:
        encoded = rows.encode_all(self._encode, xs)
        if action & LEARN:
            labels = ClassNames(self.classes).resolve(labels)
        new_classes = self._admit_batch([names for names, _ in encoded], labels)
        proba = np.zeros((len(xs) if action & PREDICT else 0, len(self.classes) + new_classes))
        for i, ((names, values), label) in enumerate(zip(encoded, labels, strict=True)):
            if action & PREDICT:
                proba[i, : len(self.classes)] = self._predict(names, values)
            if action & LEARN and label is not None:
                self._learn(names, values, label, 1.0)
        return proba

    def merge(self, other: Self) -> None:
        stored.refuse_other_features(self.settings, other.settings)
        labels = ClassNames(self.classes).match(other.classes)
        self._rules.admit(labels, self._columns)
        self._absorb(labels, other.state().arrays)

    def rename(self, new_names: Mapping[Hashable, Hashable]) -> None:
        labels = renamed_classes(self.classes, new_names)
        renamed = type(self)(self.settings)
        renamed._rules.admit(labels, ())
        renamed._absorb(labels, self.state().arrays)
        vars(self).update(vars(renamed))

    def state(self) -> Packet:
        meta = {
            "settings": self.settings.as_dict(),
            "classes": list(self.classes),
            "takes_dicts": True,
            "key_hashing": hashing_fingerprint(),
        }
        by_class = {
            "learned": np.array(self._learned, np.int64),
            "weights": np.array(self._weights, np.float64),
        }
        return Packet(meta, by_class | self._arrays())

    @classmethod
    def from_state(cls, state: Packet, settings: ModelSettings) -> Self:
        """Check a stored model, and restore it. Nothing in the packet may go unread."""
        model = cls(settings)
        with validating():
            header = msgspec.convert(state.meta, TabularHeader)
            classes = header.classes
            check_hashing(header.key_hashing)
            require(_array_types(state.arrays) == _array_types(model.state().arrays))
            require(len(state.arrays["learned"]) == len({*classes}) == len(classes))
            require(in_range(state.arrays["learned"], 1, MAX_COUNT))
            require(in_range(state.arrays["weights"], LEAST_WEIGHT, MAX_COUNT))
        ClassRules(settings.priors).admit(classes, ())  # `classes` only binds what comes next.
        with validating():
            model._absorb(classes, state.arrays)
        return model

    def digest(self) -> str:
        parts = [
            (class_key(label), _tidy(self._weights[column]), self._summary(column))
            for column, label in enumerate(self.classes)
        ]
        return xxhash.xxh3_128_hexdigest(ascii(sorted(parts)).encode())

    def _learn(self, names: Names, values: Values, label: Hashable, w: float) -> None:
        column = self._columns.get(label)
        if column is None or not self._rules.allows(label):
            self._rules.admit([label], self._allowed_classes())
            self._check_names(names)
            column = self._column(label)
        self._add(column, names, values, w)
        self._learned[column] += 1
        self._weights[column] += w

    def _scores(self, names: Names, values: Values) -> list[float]:
        if not self.classes:
            return []
        pairs = zip(self.class_priors(), self._log_likelihood(names, values), strict=True)
        return [math.log(prior) + score if prior else -math.inf for prior, score in pairs]

    def _predict(self, names: Names, values: Values) -> list[float]:
        """A row that every class rules out gets the priors."""
        scores = self._scores(names, values)
        best = max(scores, default=0.0)
        if best > -math.inf:
            odds = [math.exp(score - best) for score in scores]
        else:
            odds = self.class_priors()
        total = math.fsum(odds)
        return [share / total for share in odds]

    def _admit_batch(self, names: Sequence[Names], labels: Sequence[Hashable]) -> int:
        """Raise now whatever a row would raise later. Returns how many classes are new."""
        for name in set(chain.from_iterable(names)):
            hash_key(name)
        taught = [row for row, label in zip(names, labels, strict=True) if label is not None]
        self._check_names(set(chain.from_iterable(taught)))
        return self._rules.admit(
            (label for label in labels if label is not None), self._allowed_classes()
        )

    def _allowed_classes(self) -> list[Hashable]:
        return list(filter(self._rules.allows, self.classes))

    def _absorb(self, labels: Sequence[Hashable], arrays: Arrays) -> None:
        """Add the arrays of a state, whose classes are to have these labels."""
        self._make_room(arrays)
        columns = [self._column(label) for label in labels]
        self._add_arrays(columns, arrays)
        by_class = zip(columns, arrays["learned"].tolist(), arrays["weights"].tolist(), strict=True)
        for column, learned, weight in by_class:
            self._learned[column] += learned
            self._weights[column] += weight

    def _column(self, label: Hashable) -> int:
        if label not in self._columns:
            self._columns[label] = len(self.classes)
            self.classes += (label,)
            self._learned.append(0)
            self._weights.append(0.0)
            self._add_class()
        return self._columns[label]

    @property
    @abstractmethod
    def tokens(self) -> int:
        """How many features, or values of features, are known."""

    @property
    @abstractmethod
    def nbytes(self) -> int:
        """The memory that the counters take."""

    @abstractmethod
    def knows(self, name: Hashable) -> bool:
        """Whether a row with this feature has been learned."""

    @abstractmethod
    def _encode(self, x: Row) -> tuple[Names, Values]:
        """Check a row, and split it into its names and its values."""

    @abstractmethod
    def _check_names(self, names: Iterable[Hashable]) -> None:
        """Raise if features of these names cannot be learned."""

    @abstractmethod
    def _add_class(self) -> None:
        """Make empty counters for one more class."""

    @abstractmethod
    def _add(self, column: int, names: Names, values: Values, w: float) -> None:
        """Count a row `w` times in a class."""

    @abstractmethod
    def _log_likelihood(self, names: Names, values: Values) -> Iterable[float]:
        """log P(row | class), for each of `classes`."""

    @abstractmethod
    def _arrays(self) -> Arrays:
        """A copy of the counters."""

    @abstractmethod
    def _make_room(self, arrays: Arrays) -> None:
        """Take in the features of another model's `_arrays`, or raise before anything changes."""

    @abstractmethod
    def _add_arrays(self, columns: list[int], arrays: Arrays) -> None:
        """Add another model's `_arrays`, whose classes have these columns. A column may repeat."""

    @abstractmethod
    def _summary(self, column: int) -> bytes:
        """One class's counters, in a form that does not depend on the order of learning."""


def size_of(numbers: Mapping[int, float]) -> int:
    """The memory of a dict of numbers, with its keys and values."""
    return sum(map(sys.getsizeof, chain([numbers], numbers, numbers.values())))


def _tidy(weight: float) -> float:
    """A sum of weights without its last digits, which depend on the order of adding."""
    weight = round(weight, 6)
    return int(weight) if weight.is_integer() else weight


def _array_types(arrays: Arrays) -> dict[str, tuple[np.dtype[Any], int]]:
    return {name: (array.dtype, array.ndim) for name, array in arrays.items()}
