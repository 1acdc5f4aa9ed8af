"""CSV, TSV and the like. A stray quote never swallows the rows after it."""

import csv
import math
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources.columns import spelled
from stream_nb.sources.headers import find_start, look_like_labels
from stream_nb.sources.rows import table_source
from stream_nb.sources.source import BATCH_RECORDS, KEPT_OF_TOO_LONG, Request, Source
from stream_nb.sources.streams import HEAD_BYTES, Stream
from stream_nb.sources.tables import SAMPLE_ROWS, Block, Sample, Table, sample_of

SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
# The rarer in prose and in numbers, the earlier: that settles a tie.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ENOUGH_ROWS = 5
_LINE_OVERHEAD = 32


def is_table(request: Request, stream: Stream) -> bool:
    """Prose has commas too, so it takes a flag, a header or a column of labels to make a table."""
    settings = request.settings
    is_stated = settings.text_field or settings.label_field
    if is_stated or stream.suffix in SUFFIXES or request.labelled or request.features:
        return True
    separator, sample = _sniff(request, stream)
    rows = list(sample.values())
    start = find_start(rows, settings)
    has_header = start.familiar and (start.row == 0 or len(rows[start.row]) > 1)
    header = rows[start.row] if has_header else []
    if separator == "\t" or spelled(header, "text"):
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
    separator, sample = _sniff(request, stream)
    table = Table(request, sample, separator)
    kind = f"a table with {_SEPARATORS[separator]}, in {stream.encoding}"
    blocks = _Parser(stream, separator, table.are_rows).blocks(BATCH_RECORDS)
    return table_source(table, kind, blocks, stream.progress)


def _sniff(request: Request, stream: Stream) -> tuple[str, Sample]:
    """The separator, and the first rows as it cuts them."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    separators = "\t" if request.settings.format == "tsv" else "".join(_SEPARATORS)
    samples = {separator: _sample(stream, separator) for separator in separators}
    scores = {separator: _regularity(sample) for separator, sample in samples.items()}
    best = max(scores, key=scores.__getitem__) if any(scores.values()) else separators[-1]
    if not samples[best]:
        raise InputError(f"{stream.name} has no filled cells")
    return best, samples[best]


def _sample(stream: Stream, separator: str) -> Sample:
    """The first block's rows. It may end inside a quoted cell, whose lines would pass for rows."""
    head = stream.head
    if len(head) >= HEAD_BYTES // 4:
        head = head[: head.rfind(b"\n") + 1] or head
    parser = _Parser(replace(stream, head=head, rest=iter(())), separator, lambda _: False)
    sample = sample_of(parser.blocks(SAMPLE_ROWS))
    whole = {number: row for number, row in sample.items() if number < parser.unclosed}
    return whole if len(whole) >= _ENOUGH_ROWS else sample


def _regularity(sample: Sample) -> float:
    """How well a separator cuts rows into equal parts: 0 if it leaves most of them whole."""
    widths = Counter(len(row) for row in sample.values() if len(row) > 1)
    if 2 * widths.total() < len(sample) or not widths:
        return 0
    return (widths.total() + max(widths.values()) / 2) / len(sample)


class _Parser:
    """Cuts a stream into rows, numbered by their first line.

    The csv module reads the lines that have quotes. Where it fails, or would join lines that
    `are_rows` by themselves, the quotes were part of the text, and the line is split as it stands.
    """

    def __init__(
        self, stream: Stream, separator: str, are_rows: Callable[[list[list[str]]], bool]
    ) -> None:
        self._blocks = stream.line_blocks()
        self._separator = separator
        self._are_rows = are_rows
        self._waiting = deque[str]()
        self._number = 1
        self._alone_until = 0  # Lines that were searched in vain for a quote are not again.
        self._too_long: set[int] = set()
        self.unclosed = math.inf
        """The row whose quote was still open when the stream ended."""

    def blocks(self, most_lines: int) -> Iterator[Block]:
        """A block ends wherever more has to be read, so a pipe's rows are not held back."""
        while self._waiting or self._read(self._number):
            if self._number in self._too_long:
                yield Block([self._number], [[self._waiting.popleft()]], is_too_long=True)
                self._number += 1
            else:
                count = min(most_lines, len(self._waiting))
                yield self._line_by_line(count) or self._row_by_row(count)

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
        self._waiting = deque(islice(self._waiting, count, None))
        self._number += count
        return Block(range(self._number - count, self._number), rows)

    def _row_by_row(self, count: int) -> Block:
        """The rows that begin in the next lines."""
        rows = {}
        end = self._number + count
        while self._number < end:
            lines = [self._waiting.popleft()]
            cells = self._unquote(lines) if '"' in lines[0] else None
            if cells is None and len(lines) > 1:
                if not self._waiting:
                    self.unclosed = min(self.unclosed, self._number)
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
        if len(lines) == 1:
            return cells
        rows = [line.split(self._separator) for line in lines if line]
        return None if self._are_rows(rows) else cells

    def _run_on(self, lines: list[str]) -> Iterator[str]:
        size = 0
        while (size := size + len(lines[-1]) + _LINE_OVERHEAD) <= MAX_RECORD_BYTES:
            yield lines[-1] + "\n"
            following = self._number + len(lines)
            if not (self._waiting or self._read(following)) or following in self._too_long:
                return
            lines.append(self._waiting.popleft())
