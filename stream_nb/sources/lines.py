"""Inputs with a record on each line."""

from collections.abc import Iterator

from stream_nb.messages import MAX_RECORD_BYTES, Records
from stream_nb.sources.source import BATCH_RECORDS, Request, Source, batched
from stream_nb.sources.streams import Stream


def open_text(request: Request, stream: Stream) -> Source:
    """Read each line as a text."""
    description = f"a text on each line, in {stream.encoding}"
    settings = request.decoding("text")
    return Source(stream.name, settings, description, line_records(stream), stream.progress)


def line_records(stream: Stream) -> Iterator[Records]:
    """Each line that is not blank, as it stands."""
    number = 1
    for block in stream.line_blocks():
        block_lines = block.split(b"\n")[:-1]
        for start in range(0, len(block_lines), BATCH_RECORDS):
            lines = block_lines[start : start + BATCH_RECORDS]
            numbers = range(number, number + len(lines))
            number += len(lines)
            # Blank lines sort first, and only a block's first line can have grown too long.
            if min(lines) >= b"!" and len(lines[0]) <= MAX_RECORD_BYTES:
                yield Records(lines, numbers, source=stream.name)
            else:
                numbered = zip(numbers, lines, strict=True)
                yield from batched(((n, v, None) for n, v in numbered if v.strip()), stream.name)
