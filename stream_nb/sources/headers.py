"""Find where a table begins among its first rows, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stream_nb.sources.cells import is_numeral
from stream_nb.sources.columns import USUAL_NAMES, normalized

_MOST_ROWS_ABOVE = 30
_ENOUGH_OF_ONE_LABEL = 20
_NAME = re.compile(r"[^\s!?]{1,40}( [^\s!?]{1,20}){0,3}")
_PLACEHOLDER = re.compile(r"(v|x|var|c|col|column|field)\d+")


class Start(NamedTuple):
    """Where a table begins in a sample of its rows."""

    row: int
    """The index of the header or, without one, of the first row of data."""
    headed: bool
    is_known: bool = False
    """Whether the header has known names, or made-up ones such as V1 and V2."""
    known_names: int = 0
    """How many of the header's names are usual, or were given by the user or the model."""


def are_placeholders(header: Sequence[str]) -> bool:
    """Whether names only count the columns, as programs make them up: V1, V2 or col_0, col_1."""
    names = [_PLACEHOLDER.fullmatch(normalized(cell)) for cell in header if cell.strip()]
    return len(names) > 1 and all(names)


def look_like_labels(cells: Sequence[str]) -> bool:
    """Whether a column's values recur. A file that is sorted by class may show only one."""
    distinct = len(set(cells))
    return len(cells) >= (2 * distinct if distinct > 1 else _ENOUGH_OF_ONE_LABEL)


def find_start(sample: Sequence[Sequence[str]], expected: Iterable[str]) -> Start:
    """Find the header or the first row of data, below any titles.

    A header's cells do not recur in their columns, as labels do. `expected` are names that
    it is likely to have, beside the usual ones.
    """
    if not sample:
        return Start(0, headed=False)
    rows = [tuple(cell.strip() for cell in row) for row in sample]
    counts = Counter(pair for row in set(rows) for pair in enumerate(row) if pair[1])
    recurring = {pair for pair, count in counts.items() if count > 1}
    given = {normalized(name) for name in expected if not name.isdecimal()}
    if start := _known_header(rows, recurring, given):
        return start
    usual_fill = Counter(map(_filled, rows)).most_common(1)[0][0]
    index = next(
        i
        for i, row in enumerate(rows)
        if _filled(row) >= usual_fill
        or recurring.intersection(enumerate(row))
        or (len(row) == usual_fill > 2 and all(row[1:]))  # A data frame's index has no name.
    )
    recurs = recurring.intersection(enumerate(rows[index]))
    return Start(index, headed=not recurs and _stands_out(rows[index], rows[index + 1 :]))


def filled_columns(rows: Iterable[Sequence[str]]) -> dict[int, list[str]]:
    """The filled cells of each column that has any, by its place."""
    columns: dict[int, list[str]] = {}
    for row in rows:
        for place, cell in enumerate(map(str.strip, row)):
            if cell:
                columns.setdefault(place, []).append(cell)
    return columns


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _known_header(
    rows: Sequence[Sequence[str]], recurring: set[tuple[int, str]], given: set[str]
) -> Start | None:
    """The row with the most known names, among those above the first that is plainly data."""
    names = given.union(*USUAL_NAMES.values())
    best_score = (1, 0)
    best = None
    for index, row in enumerate(rows[:_MOST_ROWS_ABOVE]):
        cells = [normalized(cell) for cell in row]
        repeats = {cells[i] for i, _ in recurring.intersection(enumerate(row))}
        if best is None and not repeats and are_placeholders(row):
            return Start(index, headed=True, is_known=True)
        # These two are labels at least as often as they are names.
        known = names.intersection(cells) - {"spam", "y"} - repeats
        if repeats and not (known and repeats <= names):
            break
        short = all(_NAME.fullmatch(cell) for cell in row if cell)
        score = (len(known), _filled(row))
        is_header = short or len(known) > 1 or known & {"text", "label", *given}
        if is_header and score > best_score:
            best_score = score
            best = Start(index, headed=True, is_known=True, known_names=len(known))
    return best


def _stands_out(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row has words above numbers, or names above a column of labels."""
    if any(map(is_numeral, first)):
        return False
    all_names = all(_NAME.fullmatch(cell) for cell in first if cell)
    filled = filled_columns(below)
    for index, name in enumerate(first):
        cells = filled.get(index, [])
        if name and cells and 2 * sum(map(is_numeral, cells)) > len(cells):
            return True
        if name and all_names and name not in cells and look_like_labels(cells):
            return True
    return False
