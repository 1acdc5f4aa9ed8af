"""A writer for each format of table. Users' text never becomes a spreadsheet's formula."""

import csv
import datetime
import math
import re
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from stream_nb.errors import InputError
from stream_nb.local.tables.cell_types import ColumnSurvey, TypedReader
from stream_nb.sources.source import Dialect
from stream_nb.sources.typed import EXCEL_ROWS, import_parquet

Batch = list[dict[str, Any]]

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
_NUMBER = re.compile(r"\s*+[-+]?(\d++([.,]\d++)?|[.,]\d++)([eE][-+]?\d++)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
_EXCEL_EXACT_BELOW = 10**15


class OutputTable(NamedTuple):
    """What a writer is given."""

    columns: list[str]
    batches: Callable[[], Iterator[Batch]]
    """Goes through all of the rows, each time that it is called."""
    dialect: Dialect | None
    """The input's dialect, if it was a CSV file, whose cells are all strings."""
    kept_as_text: Collection[str]
    """The columns whose strings are never taken for numbers or dates."""

    def grid(self) -> Iterator[list[Any]]:
        """The header, then each row's values."""
        yield self.columns
        for rows in self.batches():
            yield from ([row.get(name) for name in self.columns] for row in rows)


def write_csv(path: Path, table: OutputTable) -> None:
    """In the input's dialect, unless that has tabs: a file of this name is not expected to."""
    separator = (table.dialect or Dialect()).separator
    _write_delimited(path, table, "," if separator == "\t" else separator)


def _write_delimited(path: Path, table: OutputTable, separator: str) -> None:
    """UTF-8. A text that begins as a formula does gets an apostrophe before it."""
    dialect = table.dialect or Dialect()

    def cell(value: Any) -> str:
        if isinstance(value, float):
            return str(value).replace(".", dialect.decimal_mark or ".")
        return _defused(value)

    with path.open("w", encoding="utf-8-sig" if dialect.has_bom else "utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(map(cell, row) for row in table.grid())


def write_json_lines(path: Path, table: OutputTable) -> None:
    """Each row keeps its own keys."""
    with path.open("wb") as file:
        file.writelines(map(msgspec.json.Encoder().encode_lines, table.batches()))


def write_workbook(path: Path, table: OutputTable) -> None:
    """One sheet. A CSV's numbers and dates get their types, and no text becomes a formula."""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")

    readers = _cell_readers(table)

    def cell(value: Any, read: TypedReader | None) -> Any:
        if read and isinstance(value, str) and (typed := read(value.strip())):
            shown = openpyxl.cell.WriteOnlyCell(sheet, typed.value)
            shown.number_format = typed.number_format
            return shown
        if _excel_holds(value):
            return value
        text = _NOT_IN_XML.sub("\ufffd", _as_text(value))
        if len(text) > _EXCEL_CHARACTERS:
            raise _too_much_for_excel(f"{_EXCEL_CHARACTERS:,} characters in a cell")
        string = openpyxl.cell.WriteOnlyCell(sheet, text)
        string.data_type = "s"
        return string

    try:
        for number, row in enumerate(table.grid(), 1):
            if number > EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
                raise _too_much_for_excel(f"{EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns")
            sheet.append(list(map(cell, row, readers if number > 1 else repeat(None))))
    finally:
        book.save(path)  # That also deletes its temporary file.


def write_parquet(path: Path, table: OutputTable) -> None:
    """A column has the type that all of its values fit, or else holds them as text."""
    parquet = import_parquet()
    import pyarrow as pa

    columns = table.columns
    types = dict.fromkeys(columns, pa.null())
    for rows in table.batches():
        for name in columns:
            try:
                both = (types[name], pa.array([row.get(name) for row in rows]).type)
                schemas = [pa.schema({name: kind}) for kind in both]
                types[name] = pa.unify_schemas(schemas, promote_options="permissive")[0].type
            except (pa.ArrowException, OverflowError):
                types[name] = pa.string()
    # Parquet cannot hold an object that has no fields.
    types |= {name: pa.string() for name, kind in types.items() if "struct<>" in str(kind)}

    def column(rows: Batch, name: str) -> list[Any]:
        values = [row.get(name) for row in rows]
        if types[name] != pa.string():
            return values
        return [None if value is None else _as_text(value) for value in values]

    with parquet.ParquetWriter(path, pa.schema(types)) as writer:
        for rows in table.batches():
            try:
                part = pa.table({name: column(rows, name) for name in columns}, writer.schema)
            except pa.ArrowException as error:
                raise InputError(f"Parquet cannot hold a column ({error}): write .jsonl") from None
            writer.write_table(part)


WRITERS: dict[str, Callable[[Path, OutputTable], None]] = {
    ".csv": write_csv,
    ".tsv": partial(_write_delimited, separator="\t"),
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
}


def _cell_readers(table: OutputTable) -> list[TypedReader | None]:
    """For each column of a CSV that holds numbers or dates, what reads them."""
    if not table.dialect:
        return [None] * len(table.columns)
    surveys = {
        name: ColumnSurvey(table.dialect.decimal_mark)
        for name in table.columns
        if name not in table.kept_as_text
    }
    for rows in table.batches():
        for name, survey in surveys.items():
            survey.add(cell.strip() for row in rows if isinstance(cell := row.get(name), str))
    return [surveys[name].reader() if name in surveys else None for name in table.columns]


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, dict | list | bool):
        return msgspec.json.encode(value).decode()
    return "" if value is None else str(value)


def _defused(value: Any) -> str:
    text = _as_text(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def _excel_holds(value: Any) -> bool:
    """Whether a value can be stored with its type. Excel would round a long id."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int | Decimal):
        return -_EXCEL_EXACT_BELOW < value < _EXCEL_EXACT_BELOW
    is_time = isinstance(value, datetime.date | datetime.time | datetime.timedelta)
    return value is None or (is_time and getattr(value, "tzinfo", None) is None)


def _too_much_for_excel(limit: str) -> InputError:
    return InputError(f"Excel holds at most {limit}: write .csv, .parquet or .jsonl")
