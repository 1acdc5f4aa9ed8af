"""CSV, TSV and the like. A stray quote never swallows the rows after it."""

import csv
import math
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources.headers import Row, find_start
from stream_nb.sources.lines import head_of, line_blocks
from stream_nb.sources.source import KEPT_OF_TOO_LONG, TOO_LONG, Request, Source
from stream_nb.sources.streams import Stream
from stream_nb.sources.tables import Table, sample_of

SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".psv"})
# The rarer in prose and in numbers, the earlier: that settles a tie.
_SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas"}
_ENOUGH_ROWS = 5


def open_delimited(request: Request, stream: Stream) -> Source | None:
    """Read a stream as a table, or return None if it is only lines of text."""
    csv.field_size_limit(MAX_RECORD_BYTES)
    samples = {separator: _sample(stream, separator) for separator in _SEPARATORS}
    scores = {separator: _regularity(sample) for separator, sample in samples.items()}
    separator = max(scores, key=scores.__getitem__) if any(scores.values()) else ","
    sample = samples[separator]
    if not sample:
        raise InputError(f"{stream.name} has no filled cells")
    stated = request.settings.text_field or request.settings.label_field
    announced = stream.suffix in SUFFIXES or request.labelled or request.features or stated
    table = (Table if announced else _unannounced)(request, sample, separator)
    if table is None:
        return None
    kind = f"a table with {_SEPARATORS[separator]}, in {stream.encoding}"
    return table.source(kind, _Rows(stream, separator, table.is_row), stream.progress)


def _sample(stream: Stream, separator: str) -> list[Row]:
    """The first block may end inside a quoted cell, whose lines would pass for rows."""
    rows = _Rows(head_of(stream), separator)
    sample = sample_of(rows)
    whole = [row for row in sample if row.number < rows.unclosed]
    return whole if len(whole) >= _ENOUGH_ROWS else sample


def _regularity(sample: Sequence[Row]) -> float:
    """How well a separator cuts rows into equal parts: 0 if it leaves most of them whole."""
    widths = Counter(len(row.cells) for row in sample if len(row.cells) > 1)
    if 2 * widths.total() < len(sample) or not widths:
        return 0
    return (widths.total() + max(widths.values()) / 2) / len(sample)


def _unannounced(request: Request, sample: Sequence[Row], separator: str) -> Table | None:
    """Prose has commas too, so it takes a header or a column of labels to make a table."""
    start = find_start(sample, request.settings)
    if start.familiar and (start.index == 0 or len(sample[start.index].cells) > 1):
        return Table(request, sample, separator)
    if not _regularity(sample):
        return None
    try:
        table = Table(request, sample, separator)
    except InputError:
        if separator == "\t":
            raise
        return None
    labels = table.columns[table.roles.label] if table.roles.label else []
    return table if separator == "\t" or len(labels) >= 2 * len(set(labels)) > 2 else None


class _Rows:
    """A stream's rows, numbered by their first line, with None whenever more has to be read."""

    def __init__(
        self, stream: Stream, separator: str, is_row: Callable[[list[str]], bool] = lambda _: False
    ) -> None:
        self.blocks, self.separator, self.is_row = line_blocks(stream), separator, is_row
        self.waiting: deque[bytes] = deque()
        self.unclosed = math.inf
        """The row whose quote was still open when the stream ended."""

    def __iter__(self) -> Iterator[Row | None]:
        number, alone_until = 1, 0
        for block in self.blocks:
            self.waiting.extend(block)
            while self.waiting:
                line = self.waiting.popleft()
                taken = [line]
                if len(line) > MAX_RECORD_BYTES:
                    yield Row(number, [_decode(line[:KEPT_OF_TOO_LONG])], TOO_LONG)
                elif b'"' not in line:
                    yield Row(number, self._split(line))
                elif cells := self._unquote(taken, may_go_on=number >= alone_until):
                    yield Row(number, cells)
                else:
                    # Lines that were looked through in vain are not looked through again.
                    if len(taken) > 1 and not self.waiting:
                        self.unclosed = min(self.unclosed, number)
                    alone_until = max(alone_until, number + len(taken) - 1)
                    self.waiting.extendleft(reversed(taken[1:]))
                    del taken[1:]
                    yield Row(number, self._split(line))
                number += len(taken)
            yield None

    def _split(self, line: bytes) -> list[str]:
        return _decode(line).split(self.separator)

    def _unquote(self, taken: list[bytes], *, may_go_on: bool) -> list[str] | None:
        """Parse a row, adding the lines that it runs into to `taken`. None if its quotes stray."""
        lines = self._run_on(taken) if may_go_on else [_decode(taken[0])]
        try:
            cells = next(
                csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True)
            )
        except csv.Error:
            return None
        merges = len(taken) > 1 and all(self.is_row(self._split(line)) for line in taken if line)
        return None if merges else cells

    def _run_on(self, taken: list[bytes]) -> Iterator[str]:
        size = 0
        while (size := size + len(taken[-1]) + 32) <= MAX_RECORD_BYTES:  # 32: a line's overhead
            yield _decode(taken[-1]) + "\n"
            if not self.waiting:
                self.waiting.extend(next(self.blocks, ()))
            if not self.waiting:
                return
            taken.append(self.waiting.popleft())


def _decode(line: bytes) -> str:
    return line.decode(errors="surrogateescape")
