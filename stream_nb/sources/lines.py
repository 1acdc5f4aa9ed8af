"""Split a stream into lines, a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from stream_nb.messages import MAX_RECORD_BYTES, Records
from stream_nb.sources.source import BATCH_RECORDS, batched
from stream_nb.sources.streams import HEAD_BYTES, Stream


def line_blocks(stream: Stream) -> Iterator[list[bytes]]:
    """The lines that each block completes. One over the limit is cut, but stays over it."""
    end = b"\r" if stream.head.count(b"\r") > 2 * stream.head.count(b"\n") + 1 else b"\n"
    begun = bytearray()
    for block in stream.blocks():
        lines = block.split(end)
        if len(begun) <= MAX_RECORD_BYTES + 1:
            begun += lines[0]
        if len(lines) > 1:
            lines[0] = bytes(begun).removesuffix(b"\r")
            begun = bytearray(lines.pop())
            yield [line.removesuffix(b"\r") for line in lines] if b"\r" in block else lines
    if begun:
        yield [bytes(begun)]


def head_of(stream: Stream) -> Stream:
    """A stream of the first block's lines, which leaves the original unread."""
    head = stream.head
    if len(head) >= HEAD_BYTES // 4:
        head = head[: head.rfind(b"\n") + 1] or head
    return replace(stream, head=head, rest=iter(()))


def line_records(stream: Stream) -> Iterator[Records]:
    """Each line that is not blank, as it stands."""
    number = 1
    for block in line_blocks(stream):
        for start in range(0, len(block), BATCH_RECORDS):
            lines = block[start : start + BATCH_RECORDS]
            offsets: Sequence[int] = range(number, number + len(lines))
            number += len(lines)
            # Blank lines sort first, and only a block's first line can have grown too long.
            if min(lines) >= b"!" and len(lines[0]) <= MAX_RECORD_BYTES:
                yield Records(lines, offsets, source=stream.name)
            else:
                numbered = zip(offsets, lines, strict=True)
                yield from batched(((n, v, None) for n, v in numbered if v.strip()), stream.name)
