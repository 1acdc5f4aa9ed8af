"""Checks of the rows that callers pass, and the one rule for what is a missing value."""

import math
from collections.abc import Callable, Collection
from typing import Any, TypeVar

from stream_nb.errors import InputError
from stream_nb.models.protocol import Row

LARGEST = 1e100

Encoded = TypeVar("Encoded")


def is_missing(value: Any) -> bool:
    """Whether a value is None, or a mark that does not equal itself: NaN, NaT or `pandas.NA`.

    >>> is_missing(math.nan), is_missing(0), is_missing("")
    (True, False, False)
    """
    try:
        return value is None or bool(value != value)
    except TypeError:  # `pandas.NA` is neither true nor false.
        return True
    except ValueError:  # An array compares item by item.
        return False


def present(row: Row) -> dict[Any, Any]:
    """A row without its missing values."""
    return {name: value for name, value in row.items() if not is_missing(value)}


def all_numbers(values: Collection[Any]) -> bool:
    """Whether all are surely numbers within `LARGEST`, found without a loop in Python."""
    try:
        return math.hypot(*values) <= LARGEST
    except (TypeError, ValueError, OverflowError):
        return False


def numbers(row: Row) -> tuple[Row, list[Any]]:
    """A row of numbers without its missing values, and the values that are left."""
    try:
        values = [*row.values()]
    except (AttributeError, TypeError):
        raise not_a_row(row) from None
    return (row, values) if all_numbers(values) else _checked_one_by_one(row, -LARGEST)


def counts(row: Row) -> tuple[Row, list[Any]]:
    """Return a row and its values, which must be numbers and not negative."""
    try:
        values = [*row.values()]
    except (AttributeError, TypeError):
        raise not_a_row(row) from None
    if all_numbers(values) and min(values, default=0) >= 0:
        return row, values
    return _checked_one_by_one(row, 0)


def not_a_row(x: object) -> InputError:
    return InputError(f"features must come as a dict, not as {type(x).__name__}")


def encode_all(encode: Callable[[Any], Encoded], batch: Collection[Any]) -> list[Encoded]:
    """Encode each input of a batch. An error says which of them was refused."""
    encoded: list[Encoded] = []
    try:
        encoded.extend(map(encode, batch))
    except InputError as error:
        where = f"row {len(encoded) + 1}: " if len(batch) > 1 else ""
        raise InputError(f"{where}{error}") from None
    return encoded


def _checked_one_by_one(row: Row, least: float) -> tuple[Row, list[Any]]:
    row = present(row)
    for name, value in row.items():
        if not all_numbers([value]) or value < least:
            shown = "out of range" if isinstance(value, int) else repr(value)[:40]
            raise InputError(f"feature {name!r} is {shown}: give a number from {least:g} to 1e+100")
    return row, [*row.values()]
