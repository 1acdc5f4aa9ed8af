"""A writer for each format of table. Users' text never becomes a spreadsheet's formula."""

import csv
import datetime
import math
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from stream_nb.errors import InputError
from stream_nb.sources.typed import EXCEL_ROWS, import_parquet

Batch = list[dict[str, Any]]
Batches = Callable[[], Iterator[Batch]]
"""Goes through all of the rows, each time that it is called."""

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_EXCEL_COLUMNS = 16_384
_EXCEL_CHARACTERS = 32_767
_EXCEL_EXACT_BELOW = 10**15


def write_delimited(path: Path, columns: list[str], batches: Batches, separator: str) -> None:
    """UTF-8. A text that begins as a formula does gets an apostrophe before it."""
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([_defused(value) for value in row] for row in _grid(columns, batches))
        csv.writer(file, delimiter=separator).writerows(rows)


def write_json_lines(path: Path, columns: list[str], batches: Batches) -> None:
    """Each row keeps its own keys."""
    with path.open("wb") as file:
        file.writelines(map(msgspec.json.Encoder().encode_lines, batches()))


def write_workbook(path: Path, columns: list[str], batches: Batches) -> None:
    """One sheet. Each string is stored as a string, whatever it begins with."""
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Predictions")

    def cell(value: Any) -> Any:
        if _excel_holds(value):
            return value
        text = _NOT_IN_XML.sub("\ufffd", _as_text(value))
        if len(text) > _EXCEL_CHARACTERS:
            raise _too_much_for_excel(f"{_EXCEL_CHARACTERS:,} characters in a cell")
        string = openpyxl.cell.WriteOnlyCell(sheet, text)
        string.data_type = "s"
        return string

    try:
        for number, row in enumerate(_grid(columns, batches), 1):
            if number > EXCEL_ROWS or len(row) > _EXCEL_COLUMNS:
                raise _too_much_for_excel(f"{EXCEL_ROWS:,} rows of {_EXCEL_COLUMNS:,} columns")
            sheet.append([cell(value) for value in row])
    finally:
        book.save(path)  # That also deletes its temporary file.


def write_parquet(path: Path, columns: list[str], batches: Batches) -> None:
    """A column has the type that all of its values fit, or else holds them as text."""
    parquet = import_parquet()
    import pyarrow as pa

    types = dict.fromkeys(columns, pa.null())
    for rows in batches():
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
        for rows in batches():
            try:
                table = pa.table({name: column(rows, name) for name in columns}, writer.schema)
            except pa.ArrowException as error:
                raise InputError(f"Parquet cannot hold a column ({error}): write .jsonl") from None
            writer.write_table(table)


WRITERS: dict[str, Callable[[Path, list[str], Batches], None]] = {
    ".csv": partial(write_delimited, separator=","),
    ".tsv": partial(write_delimited, separator="\t"),
    ".xlsx": write_workbook,
    ".parquet": write_parquet,
    ".jsonl": write_json_lines,
}


def _grid(columns: list[str], batches: Batches) -> Iterator[list[Any]]:
    """The header, then each row's values."""
    yield columns
    for rows in batches():
        yield from ([row.get(name) for name in columns] for row in rows)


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
