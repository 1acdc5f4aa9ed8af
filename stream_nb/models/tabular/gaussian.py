"""A normal distribution for each class: one for each feature, or one for all of them."""

import math
from array import array
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import xxhash

from stream_nb.errors import InputError
from stream_nb.jit.compiler import unchecked
from stream_nb.jit.types import Floats, Indices
from stream_nb.models.counting.changes import MAX_COUNT
from stream_nb.models.protocol import Row
from stream_nb.models.tabular import moments, rows
from stream_nb.models.tabular.base import LEAST_WEIGHT, Arrays, Names, TabularModel, size_of
from stream_nb.models.tabular.keys import hash_key
from stream_nb.models.tabular.moments import COUNT, MEAN, SQUARES
from stream_nb.settings import ModelSettings
from stream_nb.state.packet import in_range, require

MAX_CORRELATED = 256
_ROW_SHAPES_KEPT = 64
_LOG_SQRT_TAU = math.log(math.tau) / 2


class Independent(TabularModel[Sequence[float]]):
    """Gaussian naive Bayes. Each feature has a slot, which is its place in `moments`."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._moments = np.zeros((0, 1, 3))
        self._slot_of: dict[int, int] = {}
        self._slots_by_names: dict[Names, Indices] = {}
        row = np.zeros(0, np.int64), array("d")
        self._add_row = unchecked(moments.add_row, self._moments, 0, *row, 1.0)
        self._standardise = unchecked(moments.standardise, self._moments, *row, self._moments)

    @property
    def tokens(self) -> int:
        return len(self._slot_of)

    @property
    def nbytes(self) -> int:
        return self._moments.nbytes + size_of(self._slot_of)

    def knows(self, name: Hashable) -> bool:
        return hash_key(name) in self._slot_of

    def _encode(self, x: Row) -> tuple[Names, Sequence[float]]:
        """The kernels are called unchecked, so the values must be an `array("d")`."""
        x, values = rows.numbers(x)
        return tuple(x), array("d", values)

    def _add(self, column: int, names: Names, values: Sequence[float], w: float) -> None:
        slots = self._assign_slots(names)
        self._add_row(self._moments, column, slots, values, w)

    def _log_likelihood(self, names: Names, values: Sequence[float]) -> Iterable[float]:
        _, sigma, z = self._z_scores(names, values)
        terms = -0.5 * z * z - np.log(sigma) - _LOG_SQRT_TAU
        return map(math.fsum, terms.tolist())  # An exact sum has no order.

    def _z_scores(self, names: Names, values: Sequence[float]) -> tuple[Indices, Floats, Floats]:
        """The row's slots, and each class's standard deviations and z-scores."""
        slots = self._slots_by_names.get(names)
        if slots is None:
            slots = self._slots(map(hash_key, names))
        out = np.empty((2, len(self.classes), len(slots)))
        self._standardise(self._moments, slots, values, out)
        return slots, out[0], out[1]

    def _slots(self, keys: Iterable[int]) -> Indices:
        return np.array([self._slot_of.get(key, 0) for key in keys], np.int64)

    def _assign_slots(self, names: Names) -> Indices:
        """Give slots to a row's features, and remember them for the next row like it."""
        if (slots := self._slots_by_names.get(names)) is not None:
            return slots
        keys = list(map(hash_key, names))
        self._register(keys)
        if len(self._slots_by_names) >= _ROW_SHAPES_KEPT:
            self._slots_by_names.clear()
        slots = self._slots_by_names[names] = self._slots(keys)
        return slots

    def _register(self, keys: Sequence[int]) -> None:
        self._check_room(keys)
        for key in keys:
            self._slot_of.setdefault(key, self.tokens + 1)
        if self.tokens >= self._moments.shape[1]:
            self._widen(self.tokens + self.tokens // 4 + 1 - self._moments.shape[1])

    def _check_names(self, names: Iterable[Hashable]) -> None:
        self._check_room(list(map(hash_key, names)))

    def _check_room(self, keys: Sequence[int]) -> None:
        """Any number of independent features fits."""

    def _widen(self, slots: int) -> None:
        self._moments = np.pad(self._moments, [(0, 0), (0, slots), (0, 0)])

    def _add_class(self) -> None:
        self._moments = np.pad(self._moments, [(0, 1), (0, 0), (0, 0)])

    def _arrays(self) -> Arrays:
        keys = np.array(list(self._slot_of), np.uint64)
        return {"keys": keys, "moments": self._moments[:, 1 : self.tokens + 1].copy()}

    def _make_room(self, arrays: Arrays) -> None:
        keys = arrays["keys"].tolist()
        theirs = arrays["moments"]
        require(theirs.shape == (len(arrays["learned"]), len({*keys}), 3))
        counts = theirs[..., COUNT]
        require(in_range(counts[counts != 0], LEAST_WEIGHT, MAX_COUNT))
        require(in_range(theirs[..., SQUARES], 0, 1e220))
        require(in_range(theirs[..., MEAN], -1e101, 1e101))
        self._register(keys)

    def _add_arrays(self, columns: list[int], arrays: Arrays) -> None:
        slots = self._slots(arrays["keys"].tolist())
        for i, column in enumerate(columns):
            self._add_to_class(column, slots, arrays, i)

    def _add_to_class(self, column: int, slots: Indices, arrays: Arrays, i: int) -> None:
        """Add class `i` of another model's arrays, whose features have these slots."""
        ours = self._moments[column, slots]
        self._moments[column, slots], _ = moments.combine(ours, arrays["moments"][i])

    def _summary(self, column: int) -> bytes:
        """Sums of floats depend on their order in the last digits, so those are left out."""
        keys = sorted(self._slot_of)
        count, mean, squares = self._moments[column, self._slots(keys)].T
        sigma = np.sqrt(squares / np.where(count, count, 1))
        centre = mean + 2 * np.hypot(mean, sigma)  # Unlike a mean of 0, this is never all noise.
        cells = np.concatenate([count.round(6), _rounded(centre), _rounded(sigma)])
        return xxhash.xxh3_128_digest(np.array(keys, np.uint64).tobytes() + cells.tobytes())


class Correlated(Independent):
    """A full covariance for each class. A row is scored on the features that it has."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self._products = np.zeros((0, 1, 1))

    @property
    def nbytes(self) -> int:
        return super().nbytes + self._products.nbytes

    def _add(self, column: int, names: Names, values: Sequence[float], w: float) -> None:
        slots = self._assign_slots(names)
        moments.add_products(
            self._products[column], self._moments[column], slots, np.array(values), w
        )
        super()._add(column, names, values, w)

    def _log_likelihood(self, names: Names, values: Sequence[float]) -> Iterable[float]:
        slots, sigma, z = self._z_scores(names, values)
        # Rounding in a nearly singular matrix must not depend on the order of a dict.
        order = np.array(
            sorted(slots.nonzero()[0].tolist(), key=lambda i: hash_key(names[i])), np.int64
        )
        out = np.empty(len(self.classes))
        scratch = np.empty((len(order) + 2, len(order)))
        moments.log_densities(self._products, self._moments, slots, order, sigma, z, scratch, out)
        return map(float, out - len(order) * _LOG_SQRT_TAU)

    def _check_room(self, keys: Sequence[int]) -> None:
        if len(self._slot_of.keys() | keys) > MAX_CORRELATED:
            raise InputError(
                f"multivariate-gaussian takes {MAX_CORRELATED} features; gaussian takes any number"
            )

    def _widen(self, slots: int) -> None:
        super()._widen(slots)
        self._products = np.pad(self._products, [(0, 0), (0, slots), (0, slots)])

    def _add_class(self) -> None:
        super()._add_class()
        self._products = np.pad(self._products, [(0, 1), (0, 0), (0, 0)])

    def _arrays(self) -> Arrays:
        used = slice(1, self.tokens + 1)
        return {**super()._arrays(), "products": self._products[:, used, used].copy()}

    def _add_to_class(self, column: int, slots: Indices, arrays: Arrays, i: int) -> None:
        products = arrays["products"]
        require(products.shape == (len(arrays["learned"]), len(slots), len(slots)))
        scale = np.sqrt(np.maximum(arrays["moments"][i, :, SQUARES], 1e-300))
        require((abs(products[i]) <= 2 * np.outer(scale, scale)).all())
        _, gap = moments.combine(self._moments[column, slots], arrays["moments"][i])
        self._products[column, slots[:, None], slots] += products[i] + np.outer(gap, gap)
        super()._add_to_class(column, slots, arrays, i)

    def _summary(self, column: int) -> bytes:
        slots = self._slots(sorted(self._slot_of))
        scale = np.sqrt(np.maximum(self._moments[column, slots, SQUARES], 1e-300))
        correlation = self._products[column, slots[:, None], slots] / scale / scale[:, None]
        return super()._summary(column) + xxhash.xxh3_128_digest(
            _rounded(2 + correlation).tobytes()
        )


def _rounded(numbers: Floats) -> Floats:
    """To about seven significant digits."""
    fraction, exponent = np.frexp(numbers)
    return np.asarray(np.ldexp(fraction.round(7), exponent))
