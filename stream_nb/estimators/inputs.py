"""Conversions of what callers pass: lists, arrays, series, data frames and keywords."""

import sys
import traceback
from collections.abc import Hashable, Iterable, Mapping
from itertools import pairwise, takewhile
from numbers import Real
from typing import Any, Protocol, TypeAlias, TypeGuard, TypeVar, cast

import numpy as np
import orjson

from stream_nb.errors import InputError
from stream_nb.models.protocol import Row
from stream_nb.models.tabular.rows import is_missing

MAX_SAMPLE_WEIGHT = 1_000_000
_MOST_REPEATS = 1000
"""The highest count of a word in a bag of words. A larger number is a value such as an id."""


class Frame(Protocol):
    """A data frame of pandas, polars, pyarrow, or any other library that narwhals knows."""

    @property
    def columns(self) -> Any: ...


Item = TypeVar("Item")
Batch: TypeAlias = Iterable[Item] | Frame


def is_frame(batch: object) -> TypeGuard[Frame]:
    return hasattr(batch, "columns")


def as_list(batch: Any) -> list[Any]:
    """The items of a list, an array or a series, or the rows of a data frame, as Python values."""
    if is_frame(batch):
        return _frame_rows(batch)
    if isinstance(batch, str | bytes | Mapping) or not isinstance(batch, Iterable):
        raise InputError(f"a batch must be a list or the like, not one {type(batch).__name__}")
    for method in ("tolist", "to_pylist"):
        if hasattr(batch, method):
            return list(getattr(batch, method)())
    return list(batch)


def label(y: Any) -> Hashable:
    """A label that must not be missing."""
    if type(y) is str:
        return y
    if y.__hash__ is None:
        raise InputError(
            f"a label must be one string, number or the like, not a {type(y).__name__}"
        )
    if is_missing(y):
        raise InputError(f"the label is missing: {y} is not a label")
    return y  # type: ignore[no-any-return]


def sample_weight(w: Any) -> float:
    """How many times an input counts, checked."""
    if (type(w) is float or isinstance(w, Real)) and 0 <= float(w) <= MAX_SAMPLE_WEIGHT:
        return float(w)
    raise InputError(f"w must be a number from 0 to {MAX_SAMPLE_WEIGHT:,}, not {w!r}")


def labels(ys: Iterable[Any]) -> list[Hashable]:
    """A batch's labels, with None for each that is missing."""
    items = as_list(ys)
    try:
        distinct = set(items)
    except TypeError as error:
        raise InputError(f"a label must be a string, a number or the like: {error}") from None
    if any(y is not None and is_missing(y) for y in distinct):
        return [None if is_missing(y) else y for y in items]
    return items


def is_bag_of_words(x: Mapping[Any, Any]) -> bool:
    """Whether a dict has only counts, as a vectorizer's has. A lone `text` is a text of digits."""
    for value in x.values():
        if type(value) is str or not isinstance(value, Real):
            return False
        if not -_MOST_REPEATS <= cast(float, value) <= _MOST_REPEATS:
            return False
    return x.keys() != {"text"}


def sparse_rows(frame: Any) -> list[Row]:
    """The stored cells of each row of a sparse pandas frame, such as `BagOfWords` makes."""
    matrix = frame.sparse.to_coo().tocsr()
    names = list(frame.columns)
    cells = list(zip(map(names.__getitem__, matrix.indices), matrix.data.tolist(), strict=True))
    return [dict(cells[start:end]) for start, end in pairwise(matrix.indptr.tolist())]


def frame_like(frame: Any, proba: Any, classes: Iterable[Hashable]) -> Any:
    """Probabilities as a data frame with the library and the index of `frame`."""
    from river.utils.dataframe import into_frame, to_native_frame

    return to_native_frame(proba, columns=list(classes), like=into_frame(frame))


def series_like(frame: Any, values: list[Any]) -> Any:
    """Values as a series with the library and the index of `frame`."""
    from river.utils.dataframe import into_frame, to_native_series

    return to_native_series(values, name=None, like=into_frame(frame))


def plain(value: Any) -> Any:
    """A keyword's value as the settings hold it: labels as strings, and no NumPy types."""
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def is_storable(label: Any) -> bool:
    """Whether a label would come back equal from a model file."""
    value = plain(label)
    try:
        return type(value) in (str, int, float, bool) and orjson.loads(orjson.dumps(value)) == value
    except orjson.JSONEncodeError:
        return False


def callers_level() -> int:
    """The `stacklevel` that makes a warning point at the first line outside this package."""
    modules = (
        frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1))
    )
    return 1 + len([*takewhile(lambda name: name.startswith("stream_nb."), modules)])


def _frame_rows(frame: Any) -> list[Row]:
    from river.utils.dataframe import into_frame

    table = into_frame(frame)
    if not table.columns:
        return [{} for _ in range(len(table))]
    rows = zip(*(column.to_list() for column in table.iter_columns()), strict=True)
    return [dict(zip(table.columns, row, strict=True)) for row in rows]
