"""CSV, TSV and the like. A file that the csv module reads strictly is read as it reads it.

Only in a file that it cannot read is a quote ever taken for a character of the text.
"""

import csv
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice, takewhile
from typing import NamedTuple

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources.cells import decimal_mark
from stream_nb.sources.columns import learned, spelled
from stream_nb.sources.headers import find_start, look_like_labels
from stream_nb.sources.rows import table_source
from stream_nb.sources.source import BATCH_RECORDS, KEPT_OF_TOO_LONG, Dialect, Request, Source
from stream_nb.sources.streams import HEAD_BYTES, Stream
from stream_nb.sources.tables import SAMPLE_ROWS, Block, Sample, Table, sample_of

SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
# The rarer in prose and in numbers, the earlier: that settles a tie.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_LINE_OVERHEAD = 32


class _Reading(NamedTuple):
    """The start of a file, as one separator cuts it."""

    separator: str
    sample: Sample
    is_strict: bool
    """Whether no quote strays."""

    @property
    def widths(self) -> set[int]:
        return set(map(len, self.sample.values()))


def is_table(request: Request, stream: Stream) -> bool:
    """Prose has commas too, so it takes a flag, a header or a column of labels to make a table."""
    settings = request.settings
    is_stated = settings.text_field or settings.label_field
    if is_stated or stream.suffix in SUFFIXES or request.labelled or request.features:
        return True
    separator, sample, _ = _sniff(request, stream)
    rows = list(sample.values())
    start = find_start(rows, settings, request.learned_names)
    has_header = start.familiar and (start.row == 0 or len(rows[start.row]) > 1)
    header = rows[start.row] if has_header else []
    if separator == "\t" or spelled(header, "text") or learned(request, "text", header):
        return True
    if not _regularity(sample):
        return len(header) == 1 < len(rows)
    if all(row[-1].startswith(" ") for row in rows if len(row) > 1):
        return False
    if header:
        return True
    try:
        return look_like_labels(Table(request, sample, separator).sampled_labels)
    except InputError:
        return False


def open_delimited(request: Request, stream: Stream) -> Source:
    """Read a stream as a table, with the separator that cuts it most evenly."""
    separator, sample, _ = _sniff(request, stream)
    table = Table(request, sample, separator)
    kind = f"a table with {_SEPARATORS[separator]}, in {stream.encoding}"
    # A quote that strays further down casts doubt on those above it too.
    is_strict = (
        b'"' not in stream.head or _read_head(request, stream, separator, whole=True).is_strict
    )
    parser = _Parser(stream, separator, table.are_rows, is_strict=is_strict)
    source = table_source(table, kind, parser.blocks(BATCH_RECORDS), stream.progress)
    cells = (cell.strip() for row in sample.values() for cell in row)
    dialect = Dialect(
        separator if len(table.all_places) > 1 else ",",
        stream.has_bom,
        decimal_mark(cells) or (None if separator == ";" else "."),
    )
    return replace(source, dialect=dialect)


def _sniff(request: Request, stream: Stream) -> _Reading:
    """The reading that cuts the first rows most evenly, or that leaves a single column whole."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    separators = "\t" if request.settings.format == "tsv" else "".join(_SEPARATORS)
    readings = [_read_head(request, stream, separator) for separator in separators]
    best = max(readings, key=lambda reading: (_regularity(reading.sample), reading.is_strict))
    if not _regularity(best.sample):
        best = readings[-1]
    if not best.sample:
        raise InputError(f"{stream.name} has no filled cells")
    uncut = [reading for reading in readings if reading.is_strict and reading.widths == {1}]
    if uncut and 1 in best.widths:
        rows = list(best.sample.values())
        start = find_start(rows, request.settings, request.learned_names)
        has_one_name = start.familiar and len(rows[start.row]) == 1
        if has_one_name or (len(rows[0]) == 1 and spelled(rows[0], "text")):
            return uncut[-1]
    return best


def _read_head(
    request: Request, stream: Stream, separator: str, *, whole: bool = False
) -> _Reading:
    """Read a sample of the rows that begin in the first block or, if `whole`, check them all.

    The block may end inside a quoted cell. A file is read on to the end of that, but a live pipe
    is not waited for, so its last row is left out.
    """
    head = stream.head
    is_live = request.is_live(stream.progress)
    if is_live and len(head) >= HEAD_BYTES // 4:
        head = head[: head.rfind(b"\n") + 1] or head
    start = replace(stream, head=head, rest=iter(())) if is_live else stream.preview()
    parser = _Parser(start, separator, lambda _: False, is_cut_short=is_live)
    lines = max(head.count(b"\n"), head.count(b"\r")) + 1
    blocks = takewhile(lambda block: block.numbers[0] <= lines, parser.blocks(SAMPLE_ROWS))
    sample = sample_of(blocks)
    if whole:
        deque(blocks, maxlen=0)
    return _Reading(separator, sample, parser.is_strict)


def _regularity(sample: Sample) -> float:
    """How well a separator cuts rows into equal parts: 0 if it leaves most of them whole."""
    widths = Counter(len(row) for row in sample.values() if len(row) > 1)
    if 2 * widths.total() < len(sample) or not widths:
        return 0
    return (widths.total() + max(widths.values()) / 2) / len(sample)


class _Parser:
    """Cuts a stream into rows, numbered by their first line.

    The csv module reads the lines that have quotes. Where it fails, the quotes were part of the
    text, and the line is split as it stands. Such a file is no longer `is_strict`: two of its
    quotes may pair up by chance, so lines that `are_rows` by themselves are not joined.
    """

    def __init__(
        self,
        stream: Stream,
        separator: str,
        are_rows: Callable[[list[list[str]]], bool],
        *,
        is_strict: bool = True,
        is_cut_short: bool = False,
    ) -> None:
        self.is_strict = is_strict
        self._is_cut_short = is_cut_short
        self._blocks = stream.line_blocks(quoted=True)
        self._separator = separator
        self._are_rows = are_rows
        self._waiting = deque[str]()
        self._number = 1
        self._alone_until = 0  # Lines that were searched in vain for a quote are not again.
        self._too_long: set[int] = set()
        self._has_run_out = False

    def blocks(self, most_lines: int) -> Iterator[Block]:
        """A block ends wherever more has to be read, so a pipe's rows are not held back."""
        while self._waiting or self._read(self._number):
            if self._number in self._too_long:
                yield Block([self._number], [[self._waiting.popleft()]], is_too_long=True)
                self._number += 1
            else:
                count = min(most_lines, len(self._waiting))
                block = self._line_by_line(count) or self._row_by_row(count)
                if block.rows:
                    yield block

    def _read(self, number: int) -> bool:
        """Add the next block's lines, of which the first has this number, to those waiting."""
        block = next(self._blocks, b"")
        if (end := block.find(b"\n")) > MAX_RECORD_BYTES:
            self._too_long.add(number)
            block = block[:KEPT_OF_TOO_LONG] + block[end:]
        self._waiting.extend(block.decode(errors="surrogateescape").split("\n")[:-1])
        return bool(block)

    def _csv(self, lines: Iterable[str]) -> Iterator[list[str]]:
        return csv.reader(lines, delimiter=self._separator, skipinitialspace=True, strict=True)

    def _line_by_line(self, count: int) -> Block | None:
        """The next lines, quickly, if each of them is a whole row."""
        lines = list(islice(self._waiting, count))
        quoted = [line for line in lines if '"' in line]
        try:
            parsed = list(self._csv(quoted))
        except csv.Error:
            return None
        if len(parsed) < len(quoted):
            return None
        parsed.reverse()
        separator = self._separator
        rows = [parsed.pop() if '"' in line else line.split(separator) for line in lines]
        if count == len(self._waiting):
            self._waiting.clear()
        else:
            for _ in lines:
                self._waiting.popleft()
        self._number += count
        return Block(range(self._number - count, self._number), rows)

    def _row_by_row(self, count: int) -> Block:
        """The rows that begin in the next lines."""
        rows = {}
        end = self._number + count
        while self._number < end:
            lines = [self._waiting.popleft()]
            cells = self._unquote(lines) if '"' in lines[0] else None
            if cells is None and self._is_cut_short and self._has_run_out and self._number > 1:
                break
            if cells is None and '"' in lines[0]:
                self.is_strict = False
            if cells is None and len(lines) > 1:
                self._alone_until = self._number + len(lines) - 1
                self._waiting.extendleft(reversed(lines[1:]))
            rows[self._number] = cells or lines[0].split(self._separator)
            self._number += len(lines) if cells else 1
        return Block(list(rows), list(rows.values()))

    def _unquote(self, lines: list[str]) -> list[str] | None:
        """Parse a row, and add the lines that it runs into to `lines`. None if its quotes stray."""
        may_run_on = self._number >= self._alone_until
        try:
            cells = next(self._csv(self._run_on(lines) if may_run_on else lines))
        except csv.Error:
            return None
        if len(lines) == 1 or self.is_strict:
            return cells
        rows = [line.split(self._separator) for line in lines if line]
        return None if self._are_rows(rows) else cells

    def _run_on(self, lines: list[str]) -> Iterator[str]:
        size = 0
        while (size := size + len(lines[-1]) + _LINE_OVERHEAD) <= MAX_RECORD_BYTES:
            yield lines[-1] + "\n"
            following = self._number + len(lines)
            self._has_run_out = not (self._waiting or self._read(following))
            if self._has_run_out or following in self._too_long:
                return
            lines.append(self._waiting.popleft())
