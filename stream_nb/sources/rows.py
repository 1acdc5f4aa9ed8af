"""From a table's rows to records.

Work is done by the column, and by the row only on odd rows. Going row by row throughout costs 30%
of the speed of `run` on a CSV of short texts.
"""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from operator import itemgetter
from typing import Any

import msgspec

from stream_nb.errors import InputError, Problem, Reason, SettingsError
from stream_nb.messages import MAX_RECORD_BYTES, Problems, Records
from stream_nb.serde.decoder import ROW_FIELD
from stream_nb.serde.paths import ABSENT
from stream_nb.sources.cells import MISSING_LABELS, CellReader, cell_text, field_reader
from stream_nb.sources.source import KEPT_OF_TOO_LONG, TOO_LONG, Progress, Source
from stream_nb.sources.tables import RowBlock, Table, is_empty

log = logging.getLogger(__name__)

_MISENCODED = Problem(Reason.MALFORMED, "its bytes do not fit the file's encoding; try --encoding")
_NO_MESSAGE = Problem(Reason.NO_TEXT, "it has no text, and a label that no row with a text has")

Grid = Sequence[Sequence[Any]]


@dataclass
class Rows(Sequence[bytes]):
    """The values of a table's records, which are written as JSON only if somebody asks.

    A state folder knows its input by a hash of these bytes, so they must not change.
    """

    table: Table
    grid: Grid
    """Each row's cells, with the types that the file gives them."""
    fields: dict[str, Sequence[Any]]
    unusable: list[bytes | None]
    """For each row that makes no message, its bytes as they were read. None for the others."""

    def originals(self) -> list[dict[str, Any]]:
        """Each row with all of its columns, for a command that writes them out again."""
        places = {_printable(name): place for name, place in self.table.all_places.items()}
        return [{name: _at(row, place) for name, place in places.items()} for row in self.grid]

    def __len__(self) -> int:
        return len(self.grid)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return next(iter(self[index : index + 1 or None]))
        fields = {name: cells[index] for name, cells in self.fields.items()}
        return Rows(self.table, self.grid[index], fields, self.unusable[index])

    def __iter__(self) -> Iterator[bytes]:
        messages = map(_message_type(tuple(self.fields)), *self.fields.values())
        encoded = map(msgspec.json.encode, messages)
        if not any(self.unusable):
            return encoded
        pairs = zip(self.unusable, encoded, strict=True)
        return iter([unusable or message for unusable, message in pairs])


def table_source(table: Table, kind: str, blocks: Iterable[RowBlock], progress: Progress) -> Source:
    """The messages in a table's `blocks`, which begin at the top of its file."""
    converter = _Converter(table)
    keys = {role: key for role, key in converter.keys.items() if key != role}
    settings = msgspec.structs.replace(
        table.request.decoding("json"),
        id_field=keys.get("id"),
        text_field=(keys["text"],) if "text" in keys else (),
        label_field=keys.get("label"),
    )
    batches = filter(None, map(converter.records, blocks))
    description = f"{kind}; {table.describe()}"
    name = table.request.name
    return Source(
        name, settings, description, batches, progress, columns=table.columns, is_table=True
    )


class _Converter:
    """Turns blocks into records, whose fields are `id`, `text`, `label` and any that are named."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self._blank = [""] * table.needed
        self._missing_labels: set[str] = set()
        self._classes = {label for label, n in Counter(table.sampled_labels).items() if n > 1}
        config = table.request.config
        named = [*table.request.extra_fields, *config.output.copy_field]
        asked_for = {field: column for field in named if (column := table.find(field))}
        roles = {"id": (table.roles.id,), "text": table.roles.text, "label": (table.roles.label,)}
        self.keys = {
            role: f"_{role}" if role in asked_for and (asked_for[role],) != columns else role
            for role, columns in roles.items()
        }
        """Each role's field. It gives way if the user has asked for another column of its name."""
        self._readers: dict[str, tuple[int, CellReader]] = {}
        for field, column in asked_for.items():
            place = table.places[column]
            is_feature = field in config.model.feature_field
            read = field_reader(table.filled_cells(place)) if is_feature else str
            self._readers[field] = (place, read)

    def records(self, block: RowBlock) -> Records | None:
        """A block's records, or None if it has only titles, the header and empty rows."""
        table = self._table
        numbers, rows, typed, is_too_long = block
        odd = self._odd(rows)
        if numbers[0] < table.first_number or any(is_empty(rows[i]) for i in odd):
            kept = [number >= table.first_number for number in numbers]
            for i in odd:
                kept[i] &= not is_empty(rows[i])
            if not any(kept):
                return None
            numbers = list(compress(numbers, kept))
            rows = list(compress(rows, kept))
            typed = typed and list(compress(typed, kept))
            odd = self._odd(rows)

        problems = {0: TOO_LONG} if is_too_long else {}
        fitted = list(rows)
        for i in odd:
            try:
                fitted[i] = table.fitted(rows[i])
            except InputError as error:
                problems.setdefault(i, error.problem)
        usable = fitted
        if problems:  # Padding each short row could take far more memory than the file has bytes.
            usable = [self._blank if len(row) < table.needed else row for row in fitted]
        message = self._message_fields(usable, problems)
        unusable: list[bytes | None] = [None] * len(rows)
        for i, problem in problems.items():
            line = table.separator.join(rows[i]).encode(errors="surrogateescape")
            unusable[i] = line[:KEPT_OF_TOO_LONG] if problem == TOO_LONG else line
            for cells in message.values():
                cells[i] = ABSENT

        grid = typed or fitted
        others = {
            field: [_value(_at(row, place), read) for row in grid]
            for field, (place, read) in self._readers.items()
        }
        extras = {field: others[field] for field in table.request.extra_fields if field in others}
        values = Rows(table, grid, {**message, **extras}, unusable)
        columns = {**others, **message}
        return Records(values, numbers, 0, table.request.name, problems=problems, columns=columns)

    def _odd(self, rows: list[list[str]]) -> list[int]:
        """The rows that may be empty, or may not fit."""
        width = self._table.width
        header = self._table.header
        place = self._table.places[self._table.used[0]]
        if {*map(len, rows)} == {width} and header not in rows and all(_stripped(rows, place)):
            return []
        return [
            i
            for i, row in enumerate(rows)
            if len(row) != width or row == header or not row[place].strip()
        ]

    def _message_fields(self, rows: list[list[str]], problems: Problems) -> dict[str, list[Any]]:
        table = self._table
        roles = table.roles
        cells = {name: _checked(rows, table.places[name], problems) for name in table.used}
        fields: dict[str, list[Any]] = {}
        if roles.id:
            fields[self.keys["id"]] = [cell or ABSENT for cell in cells[roles.id]]
        if table.request.takes_rows:
            fields[ROW_FIELD] = [self._features(cells, i, problems) for i in range(len(rows))]
        elif len(parts := [cells[name] for name in roles.text]) > 1:
            fields[self.keys["text"]] = list(map("\n".join, zip(*parts, strict=True)))
        elif parts:
            fields[self.keys["text"]] = parts[0]
        if roles.label:
            fields[self.keys["label"]] = labels = self._labels(cells[roles.label])
            if table.request.labelled and not table.request.extra_fields:
                self._refuse_totals(fields.get(self.keys["text"], ()), labels, problems)
        return fields

    def _refuse_totals(self, texts: Sequence[str], labels: list[Any], problems: Problems) -> None:
        """Report each row of totals or of units. It has no text, and must not become a class."""
        self._classes.update(compress(labels, texts))
        if not all(texts):
            for i, text in enumerate(texts):
                if not text and labels[i] and labels[i] not in self._classes:
                    problems.setdefault(i, _NO_MESSAGE)

    def _features(self, cells: dict[str, list[str]], i: int, problems: Problems) -> dict[str, Any]:
        """Row `i`, as a tabular model takes it."""
        row = {}
        try:
            for name, read in self._table.row_readers.items():
                if cells[name][i] and (value := read(cells[name][i])) is not None:
                    row[name] = value
        except InputError as error:
            problems.setdefault(i, error.problem)
        if not row:
            problems.setdefault(i, Problem(Reason.NO_TEXT, "it has no value for any feature"))
        return row

    def _labels(self, cells: list[str]) -> list[Any]:
        missing = MISSING_LABELS.intersection(cells)
        for label in sorted(missing - self._missing_labels):
            log.warning(
                "Warning: %s: rows labelled %r are taken as unlabelled. If that is a class, "
                "give it another name.",
                self._table.request.name,
                label,
            )
        self._missing_labels |= missing
        if not missing and all(cells):
            return cells
        return [ABSENT if not cell or cell in missing else cell for cell in cells]


@lru_cache(maxsize=32)
def _message_type(fields: tuple[str, ...]) -> Any:
    """A struct that is written as an object of these fields, less those that are absent."""
    names = {f"field{i}": field for i, field in enumerate(fields)}
    slots = [(slot, Any, ABSENT) for slot in names]
    try:
        return msgspec.defstruct("Message", slots, rename=names, omit_defaults=True, gc=False)
    except ValueError:
        raise SettingsError(
            f"a field's name cannot have a quote or a backslash: {fields}"
        ) from None


def _stripped(rows: list[list[str]], place: int) -> Iterator[str]:
    return map(str.strip, map(itemgetter(place), rows))


def _checked(rows: list[list[str]], place: int, problems: Problems) -> list[str]:
    """A column's cells. One that is too long, or outside the file's encoding, is a problem."""
    cells = list(_stripped(rows, place))
    if not _are_plainly_fine(cells):
        for i, problem in enumerate(map(_problem, cells)):
            if problem:
                problems.setdefault(i, problem)
    return cells


def _are_plainly_fine(cells: list[str]) -> bool:
    """Whether all the cells are UTF-8, and within the limit even when taken together."""
    try:
        return len(msgspec.msgpack.encode(cells)) <= MAX_RECORD_BYTES
    except UnicodeEncodeError:
        return False


def _problem(text: str) -> Problem | None:
    try:
        return TOO_LONG if len(text.encode()) > MAX_RECORD_BYTES else None
    except UnicodeEncodeError:
        return _MISENCODED


def _value(cell: Any, read: CellReader) -> Any:
    """A cell of a feature field, of the tenant field or of a field to copy."""
    if isinstance(cell, list | dict):
        return cell
    text = _printable(cell_text(cell)).strip()
    value = read(text) if text else None
    return ABSENT if value is None else value


def _at(row: Sequence[Any], place: int) -> Any:
    cell = row[place] if place < len(row) else None
    return _printable(cell) if isinstance(cell, str) else cell


def _printable(text: str) -> str:
    """A text with a replacement character for any byte that was outside the file's encoding."""
    return (
        text if text.isascii() else text.encode(errors="surrogateescape").decode(errors="replace")
    )
