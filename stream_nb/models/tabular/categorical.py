"""Models that count the values of features.

A row is its features' `names`, and as its `values` a pair of hashes for each: one of the feature
with its value, and one of the feature alone. Two things seen together are counted under the sum
of their hashes.
"""

import functools
import math
import sys
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations, repeat, starmap

import numpy as np
import xxhash

from stream_nb.errors import InputError
from stream_nb.jit.types import Floats, Hashes
from stream_nb.models.counting.changes import MAX_COUNT
from stream_nb.models.protocol import Row
from stream_nb.models.tabular import rows
from stream_nb.models.tabular.base import CLASS_SETTINGS, Arrays, Names, TabularModel, size_of
from stream_nb.models.tabular.keys import hash_key
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import in_range, require

MAX_PAIRED = 256

Pairs = Sequence[tuple[int, int]]


@functools.lru_cache(maxsize=1 << 16)
def hash_pair(name: Hashable, value: Hashable) -> tuple[int, int] | None:
    """The hash of a feature with its value, and that of the feature alone. None if missing."""
    return None if rows.is_missing(value) else (hash_key((name, value)), hash_key((name,)))


class Categorical(TabularModel[Pairs]):
    """P(value | class) = (count + alpha) / (the class's rows with the feature + alpha K).

    K is how many values the feature has had, in any class. A value never seen is no evidence.
    """

    SETTINGS = CLASS_SETTINGS | {"alpha"}

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._counts: list[defaultdict[int, float]] = []
        self._feature_of: dict[int, int] = {}
        self._arity: Counter[int] = Counter()

    @property
    def tokens(self) -> int:
        return len(self._feature_of)

    @property
    def nbytes(self) -> int:
        indexes = sys.getsizeof(self._feature_of) + sys.getsizeof(self._arity)  # They share keys.
        return indexes + sum(map(size_of, self._counts))

    def knows(self, name: Hashable) -> bool:
        return hash_key((name,)) in self._arity

    def likelihoods(self, name: Hashable, value: Hashable) -> list[float]:
        """P(the feature has this value | class), for each of `classes`."""
        _, pairs = self._encode({name: value})
        if not pairs:
            raise InputError(f"a missing value of {name!r} has no probability")
        event, feature = np.array(pairs[0], np.uint64).reshape(2, 1)
        arity = np.array([self._arity.get(pairs[0][1], 1)], float)
        chances: list[float] = np.exp(self._log_chances(event, feature, arity)[:, 0]).tolist()
        return chances

    def _encode(self, x: Row) -> tuple[Names, Pairs]:
        try:
            pairs = [*filter(None, starmap(hash_pair, x.items()))]
        except AttributeError:
            raise rows.not_a_row(x) from None
        except TypeError as error:
            raise InputError(f"a category must be a string, number or the like: {error}") from None
        return tuple(x), pairs

    def _add(self, column: int, names: Names, values: Pairs, w: float) -> None:
        counts = self._counts[column]
        for value, feature in values:
            counts[value] += w
            counts[feature] += w
            if value not in self._feature_of:
                self._register(value, feature)

    def _log_likelihood(self, names: Names, values: Pairs) -> Iterable[float]:
        return map(math.fsum, self._log_chances(*self._known(values)).tolist())

    def _known(self, pairs: Pairs) -> tuple[Hashes, Hashes, Floats]:
        """The values that have been seen, in a fixed order, their features, and each one's K."""
        known = sorted(pair for pair in pairs if pair[0] in self._feature_of)
        values, features = np.array(known, np.uint64).reshape(-1, 2).T
        arity = [self._arity.get(feature, 1) for _, feature in known]
        return values, features, np.array(arity, float)

    def _log_chances(self, events: Hashes, conditions: Hashes, arity: Floats) -> Floats:
        """log P(event | condition, class), with the classes first. 0 / 0 is its limit, 1 / K."""
        seen = self._look_up(events)
        chances = self._look_up(conditions)
        alpha = np.where(chances > 0, self.settings.alpha, 1.0)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log((seen + alpha) / (chances + alpha * arity)))

    def _look_up(self, keys: Hashes) -> Floats:
        flat = keys.ravel().tolist()
        by_class = [list(map(counts.get, flat, repeat(0))) for counts in self._counts]
        return np.array(by_class, float).reshape(len(by_class), *keys.shape)

    def _register(self, value: int, feature: int) -> None:
        self._feature_of[value] = feature
        self._arity[feature] += 1

    def _check_names(self, names: Iterable[Hashable]) -> None:
        """There is room for any number of features."""

    def _add_class(self) -> None:
        self._counts.append(defaultdict(float))

    def _arrays(self) -> Arrays:
        cells = [(column, key) for column, counts in enumerate(self._counts) for key in counts]
        return {
            "values": np.array(list(self._feature_of.items()), np.uint64).reshape(-1, 2),
            "cells": np.array(cells, np.uint64).reshape(-1, 2),
            "counts": np.array([n for counts in self._counts for n in counts.values()], np.float64),
        }

    def _make_room(self, arrays: Arrays) -> None:
        require(arrays["values"].shape[1] == 2 and in_range(arrays["counts"], 0, MAX_COUNT))
        require(np.isin(arrays["values"], arrays["cells"][:, 1]).all())
        require(len(arrays["values"]) or not len(arrays["cells"]))
        for value, feature in arrays["values"].tolist():
            if value not in self._feature_of:
                self._register(value, feature)

    def _add_arrays(self, columns: list[int], arrays: Arrays) -> None:
        for (column, key), count in zip(
            arrays["cells"].tolist(), arrays["counts"].tolist(), strict=True
        ):
            self._counts[columns[column]][key] += count

    def _summary(self, column: int) -> bytes:
        counts = self._counts[column]
        keys = sorted(counts)
        fractions, wholes = np.modf(np.round([counts[key] for key in keys], 6))
        cells = np.column_stack([np.array(keys, np.uint64), wholes.astype(np.uint64)])
        return xxhash.xxh3_128_digest(cells.tobytes() + fractions[fractions > 0].tobytes())


class OneDependence(Categorical):
    """P(row | class) = the mean over i of P(x_i | class) * product of P(x_j | class, x_i)."""

    def _encode(self, x: Row) -> tuple[Names, Pairs]:
        names, pairs = super()._encode(x)
        if len(pairs) > MAX_PAIRED:
            raise InputError(f"aode takes {MAX_PAIRED} features a row; categorical has no limit")
        return names, pairs

    def _add(self, column: int, names: Names, values: Pairs, w: float) -> None:
        super()._add(column, names, values, w)
        counts = self._counts[column]
        for (left, left_feature), (right, right_feature) in combinations(values, 2):
            counts[left + right] += w
            counts[left + right_feature] += w
            counts[right + left_feature] += w

    def _log_likelihood(self, names: Names, values: Pairs) -> Iterable[float]:
        keys, features, arity = self._known(values)
        if not len(keys):
            return [0.0] * len(self.classes)
        parents = keys[:, None]
        events = parents + keys
        conditions = parents + features
        np.fill_diagonal(events, keys)  # A parent depends on the class alone.
        np.fill_diagonal(conditions, features)
        by_parent = self._log_chances(events, conditions, arity).sum(axis=2)
        return map(float, np.logaddexp.reduce(by_parent, axis=1) - math.log(len(keys)))
