"""Tables whose cells have types: Excel workbooks, Parquet files, and rows from Python."""

import io
import logging
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from stream_nb.errors import InputError
from stream_nb.settings import ReadingConfig
from stream_nb.sources.cells import cell_text
from stream_nb.sources.columns import listed
from stream_nb.sources.headers import Start, find_start
from stream_nb.sources.rows import table_source
from stream_nb.sources.source import BATCH_BYTES, Progress, Request, Source
from stream_nb.sources.streams import reading
from stream_nb.sources.tables import SAMPLE_ROWS, RowBlock, Table, sample_of
from stream_nb.sources.unpacking import CELL_BYTES, CountedFile, Meter
from stream_nb.sources.workbooks import check_workbook

log = logging.getLogger(__name__)

EXCEL_ROWS = 1 << 20
_SAMPLE_BYTES = 16 << 20
_COLLECTIONS = (list, tuple, dict)

_Row = tuple[int, Sequence[Any]]
"""A row's number, and its cells."""


def detect(file: io.BufferedReader, archive: zipfile.ZipFile | None) -> str | None:
    """The format of a file whose cells have types: `xlsx`, `parquet`, or None for any other."""
    if archive:
        return "xlsx" if "xl/workbook.xml" in archive.namelist() else None
    magic = file.peek(5)[:5]  # A byte of Parquet's metadata follows, which no text has.
    return "parquet" if magic.startswith(b"PAR1") and magic[4:] < b"\x20" else None


def import_parquet() -> Any:
    """The module `pyarrow.parquet`, which is an extra."""
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError("Parquet needs an extra: pip install 'stream-nb[parquet]'") from None
    return pyarrow.parquet


def open_workbook(request: Request, file: io.BufferedReader) -> Source:
    """Read the first sheet that has a header with a known name, or else the longest."""
    import openpyxl

    name = request.name
    counted = CountedFile(file)
    meter = Meter(name, lambda: counted.bytes_read)
    with reading(name), warnings.catch_warnings(action="ignore"):  # They are about styles.
        check_workbook(name, zipfile.ZipFile(file), file.seek(0, io.SEEK_END))
        book = openpyxl.load_workbook(counted, read_only=True, data_only=True)
        stated_rows = {sheet: sheet.max_row for sheet in book.worksheets}
    samples = {
        sheet: sample_of(_Reader(name, _sheet_rows(name, sheet, meter)).first_blocks())
        for sheet in stated_rows
    }
    sheets = [sheet for sheet, sample in samples.items() if sample]
    if not sheets:
        raise InputError(f"{name} has no filled cells")

    def promise(sheet: Any) -> tuple[int, int]:
        rows = list(samples[sheet].values())
        start = find_start(rows, request.expected_names)
        return (min(2, len(rows[start.row])), 0) if start.is_known else (0, len(rows))

    chosen = max(sheets, key=promise)
    kind = f"sheet {chosen.title!r}"
    if others := [sheet.title for sheet in sheets if sheet is not chosen]:
        kind += f" (passed over: {listed(others)})"
    table = Table(request, samples[chosen])
    reader = _Reader(name, _sheet_rows(name, chosen, meter, table.width))
    return table_source(table, kind, reader, reader.progress(stated_rows[chosen]))


def open_parquet(request: Request, file: io.BufferedReader) -> Source:
    """Read a Parquet file, whose rows are numbered from 1."""
    import_parquet()
    from stream_nb.sources.parquet import ParquetTable

    if not file.seekable():
        raise InputError(f"{request.name}: Parquet cannot be read from a pipe; name the file")
    with reading(request.name):
        opened = ParquetTable(request.name, file)
    return _open_named(request, "Parquet", opened.names, opened.rows(), opened.row_count)


def open_rows(
    name: str,
    rows: Iterable[Mapping[Any, Any]],
    config: ReadingConfig,
    *,
    features: bool = False,
    labelled: bool = False,
) -> Source:
    """Read dicts as a table, whose columns are the keys of its first rows. None is missing."""
    rest = iter(rows)
    first = list(islice(rest, SAMPLE_ROWS))
    keys = list(dict.fromkeys(chain.from_iterable(first)))
    cells = ([row.get(key) for key in keys] for row in chain(first, rest))
    return _open_named(Request(name, config, features, labelled), "rows", keys, cells, None)


def _open_named(
    request: Request, kind: str, names: list[Any], rows: Iterator[Sequence[Any]], total: int | None
) -> Source:
    """Read a table whose header is known."""
    reader = _Reader(request.name, enumerate(chain([names], rows)))
    first = list(reader.first_blocks(most=SAMPLE_ROWS))
    sample = sample_of(first)
    if 0 not in sample:
        raise InputError(f"{request.name} has no named columns")
    table = Table(request, sample, start=Start(0, headed=True))
    blocks = _with_single_labels(table, chain(first, reader))
    return table_source(table, kind, blocks, reader.progress(total))


def _with_single_labels(table: Table, blocks: Iterable[RowBlock]) -> Iterator[RowBlock]:
    """Keep a list or a record from becoming a class of that spelling.

    It is refused if labels were asked for. Otherwise, as in `predict`, its row is unlabelled.
    """
    request = table.request
    column = table.roles.label
    if not column:
        yield from blocks
        return
    place = table.places[column]
    has_warned = False
    for block in blocks:
        for number, texts, cells in zip(block.numbers, block.rows, block.typed or (), strict=True):
            if not isinstance(cells[place], _COLLECTIONS):
                continue
            problem = (
                f"{request.name}, row {number}: a label must be one string or number, but "
                f"{column!r} holds {texts[place][:40]}; keep one label in each row, "
                "or name another column with --label-field"
            )
            if request.labelled or request.settings.label_field:
                raise InputError(problem)
            if not has_warned:
                log.warning("Warning: %s. Such rows are taken as unlabelled.", problem)
                has_warned = True
            texts[place] = ""
        yield block


def _checked(name: str, rows: Iterator[_Row]) -> Iterator[_Row]:
    with reading(name):
        for row in rows:  # noqa: UP028 (`yield from` would close the rows along with this)
            yield row


class _Reader:
    """Typed rows as blocks. Iterating over it again goes on from the last block."""

    def __init__(self, name: str, rows: Iterator[_Row]) -> None:
        self._rows = _checked(name, rows)
        self._number = 0
        self._characters = 0

    def __iter__(self) -> Iterator[RowBlock]:
        return iter(self._next_block, None)

    def first_blocks(self, most: int = EXCEL_ROWS) -> Iterator[RowBlock]:
        """The blocks of about the first `most` rows, for a sample. Long rows end them early."""
        for block in self:
            yield block
            if self._number + 1 >= most or self._characters >= _SAMPLE_BYTES:
                return

    def progress(self, total: int | None) -> Progress:
        return lambda: min(1.0, self._number / total) if total else None

    def _next_block(self) -> RowBlock | None:
        numbers = []
        typed = []
        rows = []
        end = self._characters + BATCH_BYTES
        for number, cells in islice(self._rows, SAMPLE_ROWS):
            texts = [*map(cell_text, cells)]
            numbers.append(number)
            typed.append(cells)
            rows.append(texts)
            self._characters += sum(map(len, texts))
            if self._characters >= end:
                break
        if not numbers:
            return None
        self._number = numbers[-1]
        return RowBlock(numbers, rows, typed)


def _sheet_rows(name: str, sheet: Any, meter: Meter, width: int = 0) -> Iterator[_Row]:
    """A sheet's rows, which count against the limit for unpacking."""
    for number, row in meter.checked(_padded_rows(name, sheet, width), _row_bytes):
        # That is how Excel writes a carriage return.
        yield number, [c.replace("_x000D_", "") if isinstance(c, str) else c for c in row]


def _padded_rows(name: str, sheet: Any, width: int) -> Iterator[_Row]:
    """The rows that have cells, padded to `width`, since a sheet leaves out its last blanks."""
    sheet.reset_dimensions()  # Some programs state them wrongly, which would cut rows off.
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > EXCEL_ROWS:
            raise InputError(f"{name} has more rows than Excel allows: save it as CSV")
        if row:
            yield number, row + (None,) * (width - len(row))


def _row_bytes(row: _Row) -> int:
    """What a row counts for. A workbook stores a string once, however many cells have it."""
    _, cells = row
    return CELL_BYTES * len(cells) + sum(len(cell) for cell in cells if isinstance(cell, str))
