"""Find where a table begins among its first rows, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stream_nb.settings import InputSettings
from stream_nb.sources import columns

SAMPLE_ROWS = 1000
_MOST_ROWS_ABOVE = 30
_NAME = re.compile(r"[^\s!?]{1,40}( [^\s!?]{1,20}){0,3}")


class Row(NamedTuple):
    number: int
    cells: list[str]
    problem: str | None = None

    def is_empty(self) -> bool:
        return not "".join(self.cells).strip()


@dataclass(frozen=True)
class Start:
    index: int
    """Of the header or, without one, of the first row of data."""
    headed: bool
    familiar: bool = False
    """Whether the header has a name that is usual, or that the user gave."""


def find_start(sample: Sequence[Row], settings: InputSettings) -> Start:
    rows = [tuple(cell.strip() for cell in row.cells) for row in sample]
    counts = Counter(pair for row in set(rows) for pair in enumerate(row) if pair[1])
    recurring = {pair for pair, count in counts.items() if count > 1}
    index = _familiar_header(rows, recurring, settings)
    if index is not None:
        return Start(index, headed=True, familiar=True)
    usual_fill = Counter(map(_filled, rows)).most_common(1)[0][0]
    index = next(
        i
        for i, row in enumerate(rows)
        if _filled(row) >= usual_fill or recurring.intersection(enumerate(row))
    )
    recurs = recurring.intersection(enumerate(rows[index]))
    return Start(index, headed=not recurs and _stands_out(rows[index], rows[index + 1 :]))


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, row))


def _familiar_header(
    rows: Sequence[Sequence[str]], recurring: set[tuple[int, str]], settings: InputSettings
) -> int | None:
    """The row with the most familiar names, among those above the first that is plainly data."""
    stated = (*settings.text_field, settings.label_field, settings.id_field)
    given = {columns.plain(name) for name in stated if name and not name.isdecimal()}
    names = columns.TEXT_NAMES | columns.LABEL_NAMES | columns.ID_NAMES | given
    best, found = (1, 0), None
    for index, row in enumerate(rows[:_MOST_ROWS_ABOVE]):
        cells = [columns.plain(cell) for cell in row]
        repeats = {cells[i] for i, _ in recurring.intersection(enumerate(row))}
        # These two are labels at least as often as they are names.
        familiar = names.intersection(cells) - {"spam", "y"} - repeats
        if repeats and not (familiar and repeats <= names):
            break
        short = all(_NAME.fullmatch(cell) for cell in row if cell)
        score = (len(familiar), _filled(row))
        if score > best and (short or len(familiar) > 1 or familiar & {"text", "label", *given}):
            best, found = score, index
    return found


def _stands_out(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row has words above numbers, or names above a column of labels."""
    if any(map(columns.is_numeral, first)):
        return False
    all_names = all(_NAME.fullmatch(cell) for cell in first if cell)
    for index, name in enumerate(first):
        cells = [row[index] for row in below if len(row) > index and row[index]]
        if name and cells and 2 * sum(map(columns.is_numeral, cells)) > len(cells):
            return True
        if name and all_names and len(cells) >= 2 * len(set(cells)) > 2:
            return True
    return False
