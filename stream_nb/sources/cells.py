"""What the text in a table's cells stands for: a number, a boolean, or a missing value."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from stream_nb.errors import InputError

MISSING_LABELS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
)
"""How R, pandas, spreadsheets and databases write that a row has no label."""
_MISSING_NUMBERS = {"none", "?", "-", *map(str.casefold, MISSING_LABELS)}
_NUMERAL = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+\u2212]?\d+)?")
_IDENTIFIER = re.compile(r"(\+|0)\d+")
_FRACTION = re.compile(r"[-+\u2212]?\d*+([.,])\d++([eE][-+]?\d++)?")
_GROUP_OF_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_DATE_OR_TIME = re.compile(r"\d:\d\d|\d([-/.])\d\d?\1\d")
_YEAR = re.compile(r"(?<!\d)(19|20)\d\d(?!\d)")
_WORD = re.compile(r"[^\W\d]{3,12}")
_WORD_OF_A_DATE = re.compile(
    r"(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun).*"
    r"|UTC|[A-Z]+T"  # Time zones
)
_LONGEST_DATE = 64
_BOOLEANS = {"true": True, "false": False}
_MOST_CODES = 20

CellReader = Callable[[str], str | float | None]


def cell_text(value: object) -> str:
    """A typed cell as a CSV would have it."""
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float) and (value.is_integer() or math.isnan(value)):
        return "" if math.isnan(value) else str(int(value))
    return "" if value is None else str(value)


def is_numeral(cell: str) -> bool:
    """Whether a cell looks like a number, in any country's notation."""
    return bool(_NUMERAL.fullmatch(cell))


def is_date(cell: str) -> bool:
    """Whether a cell looks like a date or a time: two numbers or more, and next to no words.

    >>> [is_date(cell) for cell in ("Mon, 4 Jan 27 9:00 PM", "4 de enero de 2027", "Call at 9:00")]
    [True, True, False]
    """
    if len(cell) > _LONGEST_DATE or len(re.findall(r"\d+", cell)) < 2:
        return False
    words = [word for word in _WORD.findall(cell) if not _WORD_OF_A_DATE.fullmatch(word)]
    if _YEAR.search(cell):  # Two words may be a weekday and a month in another language.
        return len(words) <= 2
    return not words and bool(_DATE_OR_TIME.search(cell))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most fractions have, if any has one that cannot be a mark of thousands."""
    fractions = filter(None, map(_FRACTION.fullmatch, cells))
    marks = Counter(found[1] for found in fractions if not _GROUP_OF_THOUSANDS.fullmatch(found[0]))
    return max(marks, key=marks.__getitem__, default=None)


def row_reader(name: str, sample: Sequence[str]) -> CellReader:
    """Reads a column for a tabular model. In a column of numbers, it refuses anything else."""
    numerals = [cell for cell in sample if is_numeral(cell)]
    words = Counter(c for c in sample if not is_numeral(c) and c.casefold() not in _MISSING_NUMBERS)
    codes = len(set(numerals)) <= _MOST_CODES and any(n > 1 for n in words.values())  # 2, 3, more
    if codes or words.total() > len(numerals):
        return str
    decimal_comma = not any("." in cell for cell in numerals) and decimal_mark(numerals) == ","
    signs = str.maketrans("\N{MINUS SIGN},", "-." if decimal_comma else "-,")

    def read(cell: str) -> str | float | None:
        if cell.casefold() in _MISSING_NUMBERS:
            return None
        try:
            number = float(cell if cell.isascii() and not decimal_comma else cell.translate(signs))
        except ValueError:
            if not numerals:
                return cell
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{name!r} is {cell[:40]!r}: write a number like 1234.5, or nothing")
        return int(number) if number.is_integer() and abs(number) < 2**53 else number

    return read


def field_reader(sample: Sequence[str]) -> CellReader:
    """Reads a feature field as JSON would hold it. Telephone numbers and 007 stay strings."""
    read_number = row_reader("", [cell for cell in sample if is_numeral(cell)])
    holds_numbers = row_reader("", sample) is not str

    def read(cell: str) -> str | float | None:
        if holds_numbers and cell.casefold() in _MISSING_NUMBERS:
            return None
        if not is_numeral(cell) or _IDENTIFIER.fullmatch(cell):
            return _BOOLEANS.get(cell.lower(), cell)
        try:
            return read_number(cell)
        except InputError:  # A date or an address, such as 10.0.0.1
            return cell

    return read
