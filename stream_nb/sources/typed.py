"""Tables whose cells have types: Excel workbooks, Parquet files, and rows from Python."""

import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any

from stream_nb.errors import InputError
from stream_nb.settings import Config
from stream_nb.sources.cells import cell_text
from stream_nb.sources.columns import listed
from stream_nb.sources.headers import Start, find_start
from stream_nb.sources.rows import table_source
from stream_nb.sources.source import Progress, Request, Source
from stream_nb.sources.streams import reading
from stream_nb.sources.tables import SAMPLE_ROWS, Block, Table, sample_of

EXCEL_ROWS = 1 << 20
# A workbook's strings are held in memory, so its unpacked size is bounded.
_MAX_UNPACKED_BYTES = 512 << 20
_MAX_EXPANSION = 200
_ALWAYS_FINE_BYTES = 16 << 20


def detect(file: io.BufferedReader, archive: zipfile.ZipFile | None) -> str | None:
    """`xlsx`, `parquet` or None."""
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
    """Read the first sheet that has a familiar header, or else the longest."""
    import openpyxl

    name = request.name
    with reading(name), warnings.catch_warnings(action="ignore"):  # They are about styles.
        _check_size(name, zipfile.ZipFile(file))
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        stated_rows = {sheet: sheet.max_row for sheet in book.worksheets}
    samples = {sheet: sample_of(_Reader(name, _sheet_rows(name, sheet))) for sheet in stated_rows}
    sheets = [sheet for sheet, sample in samples.items() if sample]
    if not sheets:
        raise InputError(f"{name} has no filled cells")

    def promise(sheet: Any) -> tuple[int, int]:
        rows = list(samples[sheet].values())
        start = find_start(rows, request.settings)
        return (min(2, len(rows[start.row])), 0) if start.familiar else (0, len(rows))

    chosen = max(sheets, key=promise)
    kind = f"sheet {chosen.title!r}"
    if others := [sheet.title for sheet in sheets if sheet is not chosen]:
        kind += f" (passed over: {listed(others)})"
    table = Table(request, samples[chosen])
    reader = _Reader(name, _sheet_rows(name, chosen), width=table.width)
    return table_source(table, kind, reader, reader.progress(stated_rows[chosen]))


def open_parquet(request: Request, file: io.BufferedReader) -> Source:
    """Read a Parquet file, whose rows are numbered from 1."""
    parquet = import_parquet()
    if not file.seekable():
        raise InputError(f"{request.name}: Parquet cannot be read from a pipe; name the file")
    with reading(request.name):
        opened = parquet.ParquetFile(file)
    columns = ([c.to_pylist() for c in batch.columns] for batch in opened.iter_batches(SAMPLE_ROWS))
    rows = (row for batch in columns for row in zip(*batch, strict=True))
    return _open_named(
        request, "Parquet", opened.schema_arrow.names, rows, opened.metadata.num_rows
    )


def open_rows(
    name: str,
    rows: Iterable[Mapping[Any, Any]],
    config: Config,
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
    first = [names, *islice(_checked(request.name, rows), SAMPLE_ROWS)]
    sample = sample_of(_Reader(request.name, iter(first), first_number=0))
    if 0 not in sample:
        raise InputError(f"{request.name} has no named columns")
    table = Table(request, sample, start=Start(0, headed=True))
    reader = _Reader(request.name, chain(first, rows), first_number=0)
    return table_source(table, kind, reader, reader.progress(total))


def _checked(name: str, rows: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
    with reading(name):
        for row in rows:  # noqa: UP028 (`yield from` would close the rows along with this)
            yield row


class _Reader:
    """Typed rows as blocks. Each is padded to `width`, since a sheet leaves out its last blanks."""

    def __init__(
        self, name: str, rows: Iterator[Sequence[Any]], *, first_number: int = 1, width: int = 0
    ) -> None:
        self._rows = _checked(name, rows)
        self._number = first_number
        self._width = width

    def __iter__(self) -> Iterator[Block]:
        while typed := list(islice(self._rows, SAMPLE_ROWS)):
            rows = [[*map(cell_text, row), *[""] * (self._width - len(row))] for row in typed]
            self._number += len(rows)
            yield Block(range(self._number - len(rows), self._number), rows, typed)

    def progress(self, total: int | None) -> Progress:
        return lambda: min(1.0, self._number / total) if total else None


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    packed = sum(member.compress_size for member in archive.infolist())
    limit = min(_MAX_UNPACKED_BYTES, max(_ALWAYS_FINE_BYTES, _MAX_EXPANSION * packed))
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to {unpacked >> 20} MiB, over its limit of {limit >> 20} MiB: "
            "save it as CSV"
        )


def _sheet_rows(name: str, sheet: Any) -> Iterator[list[Any]]:
    sheet.reset_dimensions()  # Some programs state them wrongly, which would cut rows off.
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > EXCEL_ROWS:
            raise InputError(f"{name} has more rows than Excel allows: save it as CSV")
        # That is how Excel writes a carriage return.
        yield [cell.replace("_x000D_", "") if isinstance(cell, str) else cell for cell in row]
