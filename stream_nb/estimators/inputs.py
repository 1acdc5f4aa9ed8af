"""Checks and conversions of what callers pass: dicts, lists, arrays and data frames."""

import math
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from stream_nb.errors import InputError

LARGEST = 1e100
Features = Mapping[Any, Any]


def all_numbers(values: Collection[Any]) -> bool:
    """Whether all are surely numbers within `LARGEST`, found without a loop in Python."""
    try:
        return math.hypot(*values) <= LARGEST
    except (TypeError, ValueError, OverflowError):
        return False


def check_numbers(x: Features, least: float) -> None:
    for name, value in x.items():
        if not all_numbers([value]) or value < least:
            shown = repr(value)[:40] if not isinstance(value, int) else "out of range"
            raise InputError(f"feature {name!r} is {shown}: give a number from {least:g} to 1e+100")


def not_features(x: object) -> InputError:
    return InputError(f"features must come as a dict, not as {type(x).__name__}")


def present(x: Features) -> Features:
    return {name: value for name, value in x.items() if value is not None}


def as_list(items: Any) -> list[Any]:
    """The items of a list, array or series, as Python values."""
    if isinstance(items, str | bytes | Mapping) or not isinstance(items, Iterable):
        raise InputError(f"a batch must be a list or the like, not one {type(items).__name__}")
    for method in ("tolist", "to_pylist"):
        if hasattr(items, method):
            return list(getattr(items, method)())
    return list(items)


def is_frame(xs: object) -> bool:
    return hasattr(xs, "columns")


def frame_rows(frame: Any) -> list[Features]:
    """A data frame's rows. An empty cell, however its library marks it, is None."""
    from river.utils.dataframe import into_frame

    table = into_frame(frame)
    if not table.columns:
        return [{} for _ in range(len(table))]
    columns = [
        [None if empty else cell for cell, empty in zip(c.to_list(), c.is_null(), strict=True)]
        for c in table.iter_columns()
    ]
    return [dict(zip(table.columns, row, strict=True)) for row in zip(*columns, strict=True)]


def sparse_rows(frame: Any) -> list[Features]:
    """The stored cells of each row of a sparse pandas frame, such as `BagOfWords` makes."""
    matrix, names = frame.sparse.to_coo().tocsr(), list(frame.columns)
    cells = list(zip(map(names.__getitem__, matrix.indices), matrix.data.tolist(), strict=True))
    return [dict(cells[start:end]) for start, end in pairwise(matrix.indptr.tolist())]


def frame_like(frame: Any, proba: Any, classes: Iterable[Hashable]) -> Any:
    from river.utils.dataframe import into_frame, to_native_frame

    return to_native_frame(proba, columns=list(classes), like=into_frame(frame))


def series_like(frame: Any, labels: list[Any]) -> Any:
    from river.utils.dataframe import into_frame, to_native_series

    return to_native_series(labels, name=None, like=into_frame(frame))


def plain(setting: Any) -> Any:
    """A keyword's value as the settings hold it: labels as strings, and no NumPy types."""
    if isinstance(setting, Mapping):
        return {str(label): plain(value) for label, value in setting.items()}
    if isinstance(setting, set | frozenset):
        return sorted(setting)
    return setting.tolist() if isinstance(setting, np.generic | np.ndarray) else setting
