"""Which columns of a CSV hold numbers or dates, so that a workbook can store them as such.

A column is judged as a whole, so that `123` stays a text among ids such as `007`.
"""

import datetime
import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,10})(?:([.,])([0-9]{1,20}))?([eE][-+][0-9]{1,2})?")
"""A number that a cell can hold as it is written.

Excel shows a whole number of over 11 digits with an exponent, and rounds one of over 15.
"""
_DIGITS = re.compile(r"[-+]?\d++")
_MOST_DIGITS = 17
_TIME = r"(?:[ T](?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d))?)?"
_DATES = [
    re.compile(date + _TIME)
    for date in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        r"(?P<day>\d\d?)[-/](?P<month>\d\d?)[-/](?P<year>\d{4})",
        r"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{4})",
    )
]
_FIRST_YEAR_OF_EXCEL = 1900


class TypedCell(NamedTuple):
    """A value, and how a workbook is to show it."""

    value: float | datetime.datetime
    number_format: str


TypedReader = Callable[[str], TypedCell | None]


class ColumnSurvey:
    """Counts the cells of a column that each reader can read."""

    def __init__(self, decimal_mark: str | None) -> None:
        self._read_number = partial(_number, decimal_mark)
        self._readers: list[TypedReader] = [self._read_number]
        self._readers += [partial(_date, pattern) for pattern in _DATES]
        self._counts = Counter[TypedReader]()
        self._filled = 0
        self._has_ids = False

    def add(self, cells: Iterable[str]) -> None:
        """Count more of the column's cells."""
        for cell in filter(None, cells):
            self._filled += 1
            self._counts.update(read for read in self._readers if read(cell))
            if _DIGITS.fullmatch(cell) and not self._read_number(cell):
                self._has_ids = True

    def reader(self) -> TypedReader | None:
        """The one that reads most of the column. If two do as well, as for 1/2/2024, neither."""
        best = max(self._counts.values(), default=0)
        readers = [read for read, count in self._counts.items() if count == best]
        if self._has_ids or len(readers) != 1 or 2 * best < self._filled:
            return None
        return readers[0]


def _number(decimal_mark: str | None, cell: str) -> TypedCell | None:
    if not (found := _NUMBER.fullmatch(cell)):
        return None
    mark, decimals, exponent = found.groups("")
    digits = cell.removesuffix(exponent).lstrip("-0.,").replace(mark, "")
    if mark not in ("", decimal_mark) or len(digits) > _MOST_DIGITS:
        return None
    # The general format would drop the zero of 12.50.
    shown = f"0.{'0' * len(decimals)}" if decimals.endswith("0") and not exponent else "General"
    return TypedCell(float(cell.replace(",", ".")), shown)


def _date(pattern: re.Pattern[str], cell: str) -> TypedCell | None:
    if not (found := pattern.fullmatch(cell)):
        return None
    parts = {name: int(digits) for name, digits in found.groupdict().items() if digits}
    try:
        moment = datetime.datetime(**parts, tzinfo=None)
    except ValueError:
        return None
    shown = "yyyy-mm-dd hh:mm:ss" if found["hour"] else "yyyy-mm-dd"
    return TypedCell(moment, shown) if moment.year >= _FIRST_YEAR_OF_EXCEL else None
