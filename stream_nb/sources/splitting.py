"""Split a table's lines into rows of cells, once its separator is known.

A file that the csv module reads strictly is read as it reads it. A quote that the module refuses is
*stray*: it is kept as a character of the text, and its line is split as it stands.
"""

import csv
import logging
import sys
from collections.abc import Iterator
from itertools import chain

from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources.source import KEPT_OF_TOO_LONG
from stream_nb.sources.streams import Stream
from stream_nb.sources.tables import RowBlock, Table

log = logging.getLogger(__name__)

NO_LINE = sys.maxsize
"""Stands for a line's number where there is no such line. It comes after all others."""
_LINE_OVERHEAD = 32
"""What a line counts for beside its text, towards the limit on a row of several lines."""


class Splitter:
    """Reads a stream as rows, each of which is numbered by its first line.

    In a file that has stray quotes, two of them may pair up by chance. So there, quotes do not join
    lines that are each a whole row of `table`.
    """

    def __init__(
        self, stream: Stream, separator: str, table: Table | None = None, stray_line: int = NO_LINE
    ) -> None:
        self.stray_line = stray_line
        """The first line that is known to have a stray quote."""
        self.unclosed_line = NO_LINE
        """The first line with a quote that was still open at the end of the stream."""
        csv.field_size_limit(MAX_RECORD_BYTES)
        self._csv = csv.reader([], delimiter=separator, skipinitialspace=True, strict=True).dialect
        self._separator = separator
        self._table = table
        self._unread = stream.line_blocks(quoted=True)
        self._lines: list[str] = []
        """The lines that have been read, but not yet passed on."""
        self._first_line = 1
        self._too_long_line = NO_LINE
        self._searched_line = 0
        """How far a closing quote was sought in vain. Not seeking there again keeps time linear."""
        self._has_warned = False

    def blocks(self, most_lines: int) -> Iterator[RowBlock]:
        """The rows. A block ends wherever more has to be read, so a pipe's are not held back."""
        while self._lines or self._read():
            if count := min(most_lines, len(self._lines), self._too_long_line - self._first_line):
                yield self._take_rows(count)
            else:
                yield RowBlock([self._first_line], [[self._lines.pop(0)]], is_too_long=True)
                self._first_line += 1
                self._too_long_line = NO_LINE

    def _read(self) -> bool:
        """Read the stream's next lines, and say whether it had any."""
        data = next(self._unread, b"")
        if (end := data.find(b"\n")) > MAX_RECORD_BYTES:
            self._too_long_line = self._first_line + len(self._lines)
            data = data[:KEPT_OF_TOO_LONG] + data[end:]
        self._lines += data.decode(errors="surrogateescape").split("\n")[:-1]
        return bool(data)

    def _take_rows(self, count: int) -> RowBlock:
        """Take the rows that begin in the next `count` lines."""
        numbers = []
        rows = []
        index = 0
        while index < count:
            numbers.append(self._first_line + index)
            line = self._lines[index]
            if '"' in line and (quoted := self._quoted_row(index)):
                cells, line_count = quoted
                rows.append(cells)
                index += line_count
            else:
                rows.append(line.split(self._separator))
                index += 1
        del self._lines[:index]
        self._first_line += index
        return RowBlock(numbers, rows)

    def _quoted_row(self, index: int) -> tuple[list[str], int] | None:
        """The cells of the row that begins at a line, and its count of lines. None if it strays."""
        number = self._first_line + index
        following = self._lines_after(index) if number >= self._searched_line else ()
        reader = csv.reader(chain([self._lines[index] + "\n"], following), self._csv)
        try:
            cells = next(reader)
        except csv.Error:
            self.stray_line = min(self.stray_line, number)
        else:
            if reader.line_num == 1 or not self._are_separate_rows(index, reader.line_num):
                return cells, reader.line_num
        self._searched_line = max(self._searched_line, number + reader.line_num - 1)
        return None

    def _lines_after(self, start: int) -> Iterator[str]:
        """The lines that a row may run on into, up to the limit for a record."""
        size = len(self._lines[start]) + _LINE_OVERHEAD
        index = start + 1
        while index < len(self._lines) or self._read():
            size += len(self._lines[index]) + _LINE_OVERHEAD
            if size > MAX_RECORD_BYTES or self._first_line + index == self._too_long_line:
                return
            yield self._lines[index] + "\n"
            index += 1
        self.unclosed_line = min(self.unclosed_line, self._first_line + start)

    def _are_separate_rows(self, index: int, count: int) -> bool:
        """Whether some lines are between two quotes only by chance. The user is told of it once."""
        if self.stray_line == NO_LINE or not self._table:
            return False
        lines = self._lines[index : index + count]
        if not self._table.are_rows([line.split(self._separator) for line in lines if line]):
            return False
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "Warning: %s: lines %d to %d could be one quoted cell. They are read as separate "
                "rows, because line %d has a stray quote. If they are one, mend that quote.",
                self._table.request.name,
                self._first_line + index,
                self._first_line + index + count - 1,
                self.stray_line,
            )
        return True
