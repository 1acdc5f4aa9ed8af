"""CSV, TSV and the like: find a table's separator, and open it.

The sniffers of csv, CleverCSV and DuckDB misjudge tables that have titles, decimal commas or long
texts. So each separator is tried on the first rows, and the one that cuts them best is taken.
"""

import logging
from collections import Counter, deque
from dataclasses import replace
from itertools import takewhile
from typing import NamedTuple

from stream_nb.errors import InputError
from stream_nb.sources.cells import decimal_mark
from stream_nb.sources.columns import learned, spelled
from stream_nb.sources.headers import Start, find_start, look_like_labels
from stream_nb.sources.rows import table_source
from stream_nb.sources.source import BATCH_RECORDS, Dialect, Request, Source
from stream_nb.sources.splitting import NO_LINE, Splitter
from stream_nb.sources.streams import HEAD_BYTES, Stream
from stream_nb.sources.tables import SAMPLE_ROWS, Sample, Table, sample_of

log = logging.getLogger(__name__)

SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
"""The separators and their names. In a tie the earlier wins, as the rarer in prose and numbers."""


class _Cut(NamedTuple):
    """The first rows of a file, as one separator cuts them."""

    separator: str
    sample: Sample
    start: Start
    stray_line: int
    """The first line of the file's head that has a stray quote, or `NO_LINE`."""

    @property
    def rows(self) -> list[list[str]]:
        return list(self.sample.values())

    @property
    def known_header(self) -> list[str]:
        """The header, if it has a known name."""
        return self.rows[self.start.row] if self.start.is_known else []

    @property
    def evenness(self) -> float:
        """How well the rows are cut into equal parts: 0 if most of them are left whole."""
        widths = Counter(len(row) for row in self.rows if len(row) > 1)
        if 2 * widths.total() < len(self.sample) or not widths:
            return 0
        return (widths.total() + max(widths.values()) / 2) / len(self.sample)

    @property
    def has_clear_header(self) -> bool:
        """Whether the header has several names, mostly known, and cannot be part of a cell."""
        if any('"' in cell for row in self.rows[: self.start.row + 1] for cell in row):
            return False
        return self.start.known_names > max(1, len(self.known_header) / 2)

    @property
    def rank(self) -> tuple[bool, float, bool]:
        """How good the cut is. A clear header outweighs whatever the other rows hold."""
        return self.has_clear_header, self.evenness, self.stray_line == NO_LINE


def open_delimited(request: Request, stream: Stream) -> Source | None:
    """Read a stream as a table. None if nothing says that it is one, and it looks like prose."""
    cut, rivals = _best_cut(request, stream)
    if not _is_table(request, stream, cut):
        return None
    separator, sample, start, stray_line = cut
    if rivals and separator != "\t":  # Prose and numbers have no tabs.
        log.warning(
            "Warning: %s could be a table with %s, or with %s. It is read with the first. "
            "If that is wrong, put quotes around its cells.",
            stream.name,
            _SEPARATORS[separator],
            " or ".join(_SEPARATORS[rival.separator] for rival in rivals),
        )
    table = Table(request, sample, separator, start)
    splitter = Splitter(stream, separator, table, stray_line)
    kind = f"a table with {_SEPARATORS[separator]}, in {stream.encoding}"
    source = table_source(table, kind, splitter.blocks(BATCH_RECORDS), stream.progress)
    cells = (cell.strip() for row in sample.values() for cell in row)
    dialect = Dialect(
        separator if len(table.all_places) > 1 else ",",
        stream.has_bom,
        decimal_mark(cells) or (None if separator == ";" else "."),
    )
    return replace(source, dialect=dialect)


def _is_table(request: Request, stream: Stream, cut: _Cut) -> bool:
    """Whether a file is a table. Prose has commas too, so it takes a flag, a header or labels."""
    settings = request.settings
    is_stated = settings.format in ("csv", "tsv") or settings.text_field or settings.label_field
    if is_stated or stream.suffix in SUFFIXES or request.labelled or request.takes_rows:
        return True
    header = cut.known_header if cut.start.row == 0 or len(cut.known_header) > 1 else []
    if cut.separator == "\t" or spelled(header, "text") or learned(request, "text", header):
        return True
    if not cut.evenness:
        return len(header) == 1 < len(cut.sample)
    if all(row[-1].startswith(" ") for row in cut.rows if len(row) > 1):
        return False
    if header:
        return True
    try:
        return look_like_labels(Table(request, cut.sample, cut.separator, cut.start).sampled_labels)
    except InputError:
        return False


def _best_cut(request: Request, stream: Stream) -> tuple[_Cut, list[_Cut]]:
    """The cut to read a file by, and any others that are just as good."""
    separators = "\t" if request.settings.format == "tsv" else _SEPARATORS
    cuts = [_cut(request, stream, separator) for separator in separators]
    best = max(cuts, key=lambda cut: cut.rank)
    if not (best.evenness or best.has_clear_header):
        best = cuts[-1]
    if not best.sample:
        raise InputError(f"{stream.name} has no filled cells")
    first_row = best.rows[0]
    if len(best.known_header) == 1 or (len(first_row) == 1 and spelled(first_row, "text")):
        for cut in reversed(cuts):  # A table of one column is best left whole.
            if cut.stray_line == NO_LINE and set(map(len, cut.rows)) == {1}:
                return cut, []
    return best, [cut for cut in cuts if cut is not best and cut.evenness and cut.rank == best.rank]


def _cut(request: Request, stream: Stream, separator: str) -> _Cut:
    """Cut the rows that begin in a stream's head.

    The head may end inside a quoted cell. A file is read on to the end of that, but a live pipe is
    not waited for, so its last row is left out.
    """
    head = stream.head
    is_live = request.is_live(stream.progress)
    if is_live and len(head) >= HEAD_BYTES // 4:
        head = head[: head.rfind(b"\n") + 1] or head
    preview = replace(stream, head=head, rest=iter(())) if is_live else stream.preview()
    splitter = Splitter(preview, separator)
    lines = max(head.count(b"\n"), head.count(b"\r")) + 1
    blocks = takewhile(lambda block: block.numbers[0] <= lines, splitter.blocks(SAMPLE_ROWS))
    sample = sample_of(blocks)
    if b'"' in head:  # A quote that strays below the sample casts doubt on those in it too.
        deque(blocks, maxlen=0)
    end = splitter.unclosed_line if is_live and splitter.unclosed_line > 1 else NO_LINE
    sample = {number: row for number, row in sample.items() if number < end}
    start = find_start(list(sample.values()), request.expected_names)
    stray_line = splitter.stray_line if splitter.stray_line < end else NO_LINE
    return _Cut(separator, sample, start, stray_line)
