"""A table's layout: where its header and columns are, and what each column is for."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from stream_nb.errors import InputError, Reason
from stream_nb.sources import columns
from stream_nb.sources.cells import row_reader
from stream_nb.sources.columns import listed
from stream_nb.sources.headers import Start, are_placeholders, filled_columns, find_start
from stream_nb.sources.source import Request

log = logging.getLogger(__name__)

SAMPLE_ROWS = 1000

Sample = dict[int, list[str]]
"""A table's first rows that are not empty, by their numbers."""


class RowBlock(NamedTuple):
    """Consecutive rows of a file, as a format's reader hands them over."""

    numbers: Sequence[int]
    rows: list[list[str]]
    typed: Sequence[Sequence[Any]] | None = None
    """The rows with their numbers, dates and lists, if the format has those."""
    is_too_long: bool = False
    """Whether the block holds only the start of one row, which is over the limit for a record."""


def sample_of(blocks: Iterable[RowBlock]) -> Sample:
    """Read as many blocks as a sample takes."""
    rows = (pair for block in blocks for pair in zip(block.numbers, block.rows, strict=True))
    return dict(islice(((n, row) for n, row in rows if not is_empty(row)), SAMPLE_ROWS))


def is_empty(row: Sequence[str]) -> bool:
    """Whether no cell has more than blanks in it."""
    return not "".join(row).strip()


class Table:
    """The layout that a sample of rows shows. A column's *place* is its index in a row."""

    def __init__(
        self, request: Request, sample: Sample, separator: str = " ", start: Start | None = None
    ) -> None:
        self.request = request
        self.separator = separator
        rows = list(sample.values())
        start = start or find_start(rows, request.expected_names)
        self._titles = rows[: start.row]
        self.header = rows[start.row] if start.headed else None
        self.first_number = list(sample)[start.row] + start.headed
        body = rows[start.row + start.headed :]
        self._filled = filled_columns(body)
        self.places = _named_places(self.header) if self.header else _numbered_places(body)
        self.width = max(self.places.values()) + 1

        sampled = {name: self.filled_cells(place) for name, place in self.places.items()}
        has_names = bool(self.header and not are_placeholders(self.header))
        self.roles = roles = columns.choose(request, sampled, has_names=has_names)
        if request.labelled and body and roles.text and not any(map(sampled.get, roles.text)):
            log.warning(
                "Warning: %s has no text under %s in its first rows. --text-field names another.",
                request.name,
                listed(roles.text),
            )
        self.sampled_labels = sampled[roles.label] if roles.label else []
        self.used = [*filter(None, [*roles.text, roles.label, roles.id]), *self._extra_columns()]
        self._others = [name for name in self.places if name not in self.used]
        features = self._others if request.takes_rows else []
        self.used += features
        self.row_readers = {name: row_reader(name, sampled[name]) for name in features}
        self.needed = max(self.places[name] for name in self.used) + 1
        """How many cells a row must have."""
        self._ends_in_text = self.width - 1 in (self.places[name] for name in roles.text)

    @property
    def columns(self) -> dict[str, tuple[str, ...]]:
        """What a model remembers of the table. A guessed number says nothing of another table."""
        if not self.header:
            return self.request.config.model.columns
        return self.roles.remembered([] if self.request.takes_rows else self._others)

    def find(self, field: str) -> str | None:
        """The column that a field's name means, if there is one."""
        return next(iter(columns.spelled(self.places, field)), None)

    @cached_property
    def all_places(self) -> dict[str, int]:
        """The places of the named columns, and of the filled ones without a name."""
        names = {place: name for name, place in self.places.items()}
        return {
            names.get(place, f"({place + 1})" if place else ""): place  # A data frame's index
            for place in range(max(self.width, len(self.header or ())))
            if place in names or self.filled_cells(place)
        }

    def are_rows(self, lines: Sequence[list[str]]) -> bool:
        """Whether the cells of each of some lines would pass for a row by themselves."""
        if not self.roles.label or min(map(len, lines)) < self.needed:
            return self.separator == "\t" and all(len(cells) == self.width > 1 for cells in lines)
        labels = {cells[self.places[self.roles.label]].strip() for cells in lines}
        is_one_class = len(labels) == 1 and all(label and '"' not in label for label in labels)
        return is_one_class or labels.issubset(self.sampled_labels)  # The file may be sorted.

    def fitted(self, row: list[str]) -> list[str]:
        """A row that has each used column. A last text that spilled over is made whole again."""
        if row == self.header:
            raise InputError("it repeats the header", Reason.MALFORMED)
        spills = not is_empty(row[self.width :])
        if len(row) < self.needed or (spills and not self._ends_in_text):
            words = f"it has {len(row)} cells where the table has {self.width}; check its quotes"
            raise InputError(words, Reason.MALFORMED)
        last = self.width - 1
        if spills:
            return [*row[:last], self.separator.join(row[last:]).rstrip(self.separator)]
        return row

    def describe(self) -> str:
        """The layout, in words for the user."""
        parts = [f"header in row {self.first_number - 1}" if self.header else "no header"]
        if self._titles:
            titles = (self.separator.join(filter(None, row)) for row in self._titles)
            parts.append(f"passed over {listed(titles, 3)} above the table")
        parts.append(self.roles.describe())
        if self._others:
            parts.append(f"{'features' if self.row_readers else 'unused'}: {listed(self._others)}")
        return "; ".join(parts if self.first_number > 1 or not self.header else parts[1:])

    def _extra_columns(self) -> list[str]:
        """The columns of the request's extra fields. Only a table to learn from must have them."""
        request = self.request
        names = []
        for field, setting in request.extra_fields.items():
            if self.find(field) or (request.labelled and self.roles.text):
                names.append(columns.stated(request, setting, field, self.places))
            elif self.roles.text:
                log.warning("Warning: %s has no column %r.", request.name, field)
        return names

    def filled_cells(self, place: int) -> list[str]:
        """A sample of a column."""
        return self._filled.get(place, [])


def _named_places(header: Sequence[str]) -> dict[str, int]:
    """Each column's place, by its name. A name that repeats gains the column's number."""
    places: dict[str, int] = {}
    for place, cell in enumerate(header):
        if name := cell.strip():
            places[f"{name} ({place + 1})" if name in places else name] = place
    return places


def _numbered_places(rows: Sequence[list[str]]) -> dict[str, int]:
    """Each column's place, by its number from 1. What only some rows have is a spilled text."""
    lengths = sorted(map(len, rows))
    filled = Counter(i for row in rows for i, cell in enumerate(row) if cell.strip())
    width = max(lengths[len(lengths) // 5], min(filled) + 1)
    return {str(place + 1): place for place in range(width) if filled[place]}
