"""What the text in a table's cells stands for: a number, a boolean, or a missing value."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from stream_nb.errors import InputError

MISSING_LABELS = frozenset(
    {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", r"\N"}
)
"""How R, pandas, spreadsheets and databases write that a row has no label."""
_MISSING_NUMBERS = {"none", "?", "-", *map(str.casefold, MISSING_LABELS)}
_NUMERAL = re.compile(r"[-+\u2212]?[.,]?\d[\d.,\s]*([eE][-+\u2212]?\d+)?")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_IDENTIFIER = re.compile(r"(\+|0)\d+")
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


def row_reader(name: str, sample: Sequence[str]) -> CellReader:
    """Reads a column for a tabular model. In a column of numbers, it refuses anything else."""
    numerals = [cell for cell in sample if is_numeral(cell)]
    words = Counter(c for c in sample if not is_numeral(c) and c.casefold() not in _MISSING_NUMBERS)
    codes = len(set(numerals)) <= _MOST_CODES and any(n > 1 for n in words.values())  # 2, 3, more
    if codes or words.total() > len(numerals):
        return str
    decimal_comma = not any("." in cell for cell in numerals) and any(
        "," in cell and not _THOUSANDS.fullmatch(cell) for cell in numerals
    )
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
