"""Excel workbooks, a row at a time."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

from stream_nb.errors import InputError
from stream_nb.sources.columns import listed
from stream_nb.sources.headers import Row, find_start
from stream_nb.sources.source import Request, Source
from stream_nb.sources.streams import reading
from stream_nb.sources.tables import Table, sample_of

# A workbook's strings are held in memory, so its unpacked size is bounded.
MAX_UNPACKED_BYTES = 512 << 20
MAX_EXPANSION = 200
_ALWAYS_FINE_BYTES = 16 << 20
_LAST_ROW = 1 << 20


def is_workbook(archive: zipfile.ZipFile) -> bool:
    return "xl/workbook.xml" in archive.namelist()


def open_workbook(request: Request, file: io.BufferedReader, archive: zipfile.ZipFile) -> Source:
    """Read the first sheet that has a familiar header, or else the longest."""
    import openpyxl

    _check_size(request.name, archive)
    with reading(request.name), warnings.catch_warnings(action="ignore"):  # about styles
        book = openpyxl.load_workbook(file, read_only=True, data_only=True)
        sheets = [_Sheet(request.name, sheet) for sheet in book.worksheets]
    samples = {sheet: sample for sheet in sheets if (sample := sample_of(sheet.rows()))}
    if not samples:
        raise InputError(f"{request.name} has no filled cells")

    def promise(sheet: _Sheet) -> tuple[int, int]:
        sample = samples[sheet]
        start = find_start(sample, request.settings)
        return (min(2, len(sample[start.index].cells)), 0) if start.familiar else (0, len(sample))

    sheet = max(samples, key=promise)
    kind = f"sheet {sheet.title!r}"
    if others := [other.title for other in samples if other is not sheet]:
        kind += f" (passed over: {listed(others)})"
    table = Table(request, samples[sheet])
    # A sheet leaves out the empty cells that end a row.
    rows = (Row(n, cells + [""] * (table.width - len(cells))) for n, cells, _ in sheet.rows())
    return table.source(kind, rows, sheet.progress)


def _check_size(name: str, archive: zipfile.ZipFile) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    packed = sum(member.compress_size for member in archive.infolist())
    limit = min(MAX_UNPACKED_BYTES, max(_ALWAYS_FINE_BYTES, MAX_EXPANSION * packed))
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to {unpacked >> 20} MiB, over its limit of {limit >> 20} MiB: "
            "save it as CSV"
        )


class _Sheet:
    def __init__(self, name: str, sheet: Any) -> None:
        self.name, self.sheet, self.title = name, sheet, sheet.title
        self.stated_rows, self.number = sheet.max_row, 0
        sheet.reset_dimensions()  # some programs state them wrongly, which would cut rows off

    def progress(self) -> float | None:
        return min(1.0, self.number / self.stated_rows) if self.stated_rows else None

    def rows(self) -> Iterator[Row]:
        with reading(self.name):
            for self.number, values in enumerate(self.sheet.iter_rows(values_only=True), 1):  # noqa: B020
                if self.number > _LAST_ROW:
                    raise InputError(f"{self.name} has more rows than Excel allows: save it as CSV")
                yield Row(self.number, [_text(value) for value in values])


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).replace("_x000D_", "")  # Excel's carriage return
