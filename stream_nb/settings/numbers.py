"""Reading a setting's number as people type it."""

import re
from decimal import Decimal

NumberType = type[int] | type[float]

_NUMBER = re.compile(r"[-+]?(\d{1,40}[.,]?\d{0,40}|[.,]\d{1,40})(e[-+]?\d{1,3})?")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([\s_'.,])\d{3}(\1\d{3})*")


def typed_number(typed: str, kind: NumberType) -> float | None:
    """The number that a text means, or None for `null`. Raises ValueError if that is in doubt.

    >>> [typed_number(typed, float) for typed in (".95", "0,95", "95%")]
    [0.95, 0.95, 0.95]
    >>> [typed_number(typed, int) for typed in ("1e6", "1,000,000", "1_000_000")]
    [1000000, 1000000, 1000000]
    """
    text = typed.strip().lower().replace("\N{MINUS SIGN}", "-")
    if text == "null":
        return None
    digits = text.removesuffix("%").rstrip()
    if grouped := _GROUPED.fullmatch(digits):
        mark = grouped[1]
        whole = digits.replace(mark, "")
        is_one_mark = digits.count(mark) == 1
        if is_one_mark and (mark, kind) in ((".", int), (",", float)):
            raise ValueError(f"{typed!r} can be read in two ways: write {whole}, or one like 1.5")
        if not (is_one_mark and mark == "."):
            digits = whole
    if not _NUMBER.fullmatch(digits):
        raise ValueError(f"{typed!r} is not a number: write one like 20 or 0.5")
    number = Decimal(digits.replace(",", "."))
    if text.endswith("%"):
        number /= 100
    if kind is int and number != int(number):
        raise ValueError(f"{typed!r} is not a whole number")
    return kind(number)
