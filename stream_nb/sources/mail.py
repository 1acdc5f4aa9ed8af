"""Raw e-mails: one to a file, or many in an mbox."""

import re
from collections.abc import Iterator

from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources.lines import line_blocks
from stream_nb.sources.source import Item
from stream_nb.sources.streams import Stream

MBOX_SUFFIXES = frozenset({".mbox", ".mbx"})
_HEADER = re.compile(rb"[A-Za-z][\w-]*:")
_ROUTING = re.compile(rb"^(from|received|return-path|message-id|delivered-to):", re.I | re.M)
_ESCAPED = re.compile(rb">+From ")


def is_mbox(stream: Stream) -> bool:
    begins = re.match(rb"From [^\n]*\n" + _HEADER.pattern, stream.head)
    return bool(begins) or stream.suffix in MBOX_SUFFIXES


def is_mail(stream: Stream, *, expected: bool = False) -> bool:
    """Whether a stream begins with headers: any, if mail is `expected`."""
    if stream.suffix == ".eml":
        return True
    headers = re.split(rb"\n\r?\n", stream.head[:16384], maxsplit=1)[0]
    return bool(_HEADER.match(headers) and (expected or _ROUTING.search(headers)))


def whole(stream: Stream) -> bytes:
    """All of a stream or, if it is over the limit, just enough to show that."""
    value = bytearray()
    for block in stream.blocks():
        value += block
        if len(value) > MAX_RECORD_BYTES:
            break
    return bytes(value)


def mbox_items(stream: Stream) -> Iterator[Item | None]:
    """A mail begins at a `From ` line that a header follows."""
    number, mail, held = 1, bytearray(), b""
    for lines in line_blocks(stream):
        for line in lines:
            if held and _HEADER.match(line):
                if mail.strip():
                    yield number, bytes(mail), None
                    number += 1
                mail, held = bytearray(), b""
            text, held = held, b""
            if line.startswith(b"From "):
                held = line + b"\n"
            else:
                text += (line[1:] if _ESCAPED.match(line) else line) + b"\n"
            if len(mail) <= MAX_RECORD_BYTES:
                mail += text
        yield None
    if mail.strip() or held:
        yield number, bytes(mail + held), None
