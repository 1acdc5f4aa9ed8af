"""Read the cells of a feature column as numbers, if that is what the column holds."""

import math
import re
from collections import Counter
from collections.abc import Callable, Sequence

from stream_nb.errors import InputError
from stream_nb.sources.columns import is_numeral

_MISSING = frozenset({"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"})
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
_MOST_CODES = 20

CellReader = Callable[[str], str | float | None]


def cell_reader(name: str, sample: Sequence[str]) -> CellReader:
    numerals = [cell for cell in sample if is_numeral(cell)]
    words = Counter(c for c in sample if not is_numeral(c) and c.casefold() not in _MISSING)
    codes = len(set(numerals)) <= _MOST_CODES and any(n > 1 for n in words.values())  # 2, 3, more
    if codes or words.total() > len(numerals):
        return str
    decimal_comma = not any("." in cell for cell in numerals) and any(
        "," in cell and not _THOUSANDS.fullmatch(cell) for cell in numerals
    )
    signs = str.maketrans("\N{MINUS SIGN},", "-." if decimal_comma else "-,")

    def read(cell: str) -> str | float | None:
        if cell.casefold() in _MISSING:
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
