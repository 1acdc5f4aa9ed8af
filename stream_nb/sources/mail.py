"""Raw e-mails: one to a file, or many in an mbox."""

import re
from collections.abc import Iterator

import numpy as np

from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.sources import delimited
from stream_nb.sources.source import Item, Request, Source, batched
from stream_nb.sources.streams import HEAD_BYTES, Stream

MBOX_SUFFIXES = frozenset({".mbox", ".mbx"})
_HEADER = re.compile(rb"[A-Za-z][\w-]*+:(?!//)")
_ROUTING = re.compile(rb"^(from|received|return-path|message-id|delivered-to):", re.I | re.M)
_WEEKDAY_AND_TIME = rb"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),? +\w{1,3} +\w{1,3} +(?:\d{4} )?\d\d?:\d\d"
_SEPARATOR = re.compile(
    rb"""^From[ ](?:
        (?:.{1,300}?[ ]%b.*+ | [^\s@]*+@\S*+ | MAILER-DAEMON | \S?) [ ]*+\n (?=%b)
        | \S++.*+\n (?=(?i:return-path|received|delivered-to|message-id|x-[\w-]++):|From:.*@)
    )"""
    % (_WEEKDAY_AND_TIME.replace(b" ", b"[ ]"), _HEADER.pattern),
    re.M | re.X,
)
"""The line before each mail of an mbox. Prose can begin with "From " too, and not every program
escapes that. So the line has a postmark or just a sender, or else the next is one that only a
mail's header has."""
_ESCAPE = re.compile(rb">(?<![^\n]>)(?=>*From )")  # The first > of a line such as `>>From me`


def detect(stream: Stream, stated: str | None) -> str | None:
    """`mbox`, `email` for a single mail, or None. Any header will do if mail was `stated`."""
    if stated not in (None, "email"):
        return "mbox" if stated == "mbox" else None
    if stream.suffix in delimited.SUFFIXES:
        return None
    head = stream.without_bom().head
    if stream.suffix in MBOX_SUFFIXES or _SEPARATOR.match(head):
        return "mbox"
    headers = re.split(rb"\n\r?\n", head[:16384], maxsplit=1)[0]
    has_headers = _HEADER.match(headers) and (stated or _ROUTING.search(headers))
    return "email" if has_headers or stream.suffix in (".eml", ".emlx") else None


def holds_many(stream: Stream) -> bool:
    """Whether a file in a folder is an mbox. A single mail may begin with a `From ` line too."""
    if stream.suffix in MBOX_SUFFIXES:
        return True
    head = stream.without_bom().head
    if stream.suffix == ".eml" or not _SEPARATOR.match(head):
        return False
    return len(stream.head) >= HEAD_BYTES or len(_cut(head)) > 2


def open_mail(request: Request, stream: Stream) -> Source:
    """Read a file as one mail."""
    records = batched([(1, one_mail(stream), None)], stream.name)
    return Source(stream.name, request.decoding("email"), "one e-mail", records, stream.progress)


def open_mbox(request: Request, stream: Stream) -> Source:
    """Read the mails of an mbox."""
    records = batched(mbox_items(stream), stream.name)
    return Source(stream.name, request.decoding("email"), "an mbox", records, stream.progress)


def one_mail(stream: Stream) -> bytes:
    """A file's mail. Apple's .emlx has the mail's length before it, and its flags after it."""
    content = stream.without_bom().whole()
    length = stream.suffix == ".emlx" and re.match(rb"(\d{1,10}) *\n", content)
    return content[length.end() :][: int(length[1])] if length else content


def mbox_items(stream: Stream) -> Iterator[Item | None]:
    """The mails of an mbox, numbered from 1, and None whenever a pipe has to be read again."""
    number = 0
    for mails in _split(stream):
        for mail in mails:
            if mail and not mail.isspace():
                number += 1
                yield number, mail, None
        if stream.progress() is None:
            yield None


def _split(stream: Stream) -> Iterator[list[bytes]]:
    """The mails that each block completes. One over the limit is cut, but stays over it."""
    unfinished = bytearray()
    undecided = b""  # A block's last line, if the next block may show it to be a separator.
    for block in stream.without_bom().line_blocks():
        block = undecided + block
        last_line = block[block.rfind(b"\n", 0, -1) + 1 :]
        undecided = last_line if last_line.startswith(b"From ") else b""
        mails = _cut(block.removesuffix(undecided))
        if len(unfinished) <= MAX_RECORD_BYTES:
            unfinished += mails[0]
        if len(mails) > 1:
            mails[0] = bytes(unfinished)
            unfinished = bytearray(mails.pop())
            yield mails
    yield [bytes(unfinished + undecided)]


def _cut(lines: bytes) -> list[bytes]:
    """What lies between the separators, unescaped."""
    pieces = []
    start = 0
    is_escaped = False
    for at in [*_find_all(lines, b"From "), len(lines)]:
        separator = _SEPARATOR.match(lines, at)
        if separator or at == len(lines):
            pieces.append(_ESCAPE.sub(b"", lines[start:at]) if is_escaped else lines[start:at])
            start = separator.end() if separator else at
            is_escaped = False
        elif lines[at - 1 : at] == b">":
            is_escaped = True
    return pieces


def _find_all(data: bytes, word: bytes) -> list[int]:
    """Where a word begins. NumPy compares many bytes at once, which `re` and `find` do not."""
    octets = np.frombuffer(data, np.uint8)
    starts = np.flatnonzero(octets[: 1 - len(word)] == word[0])
    for i in range(1, len(word)):
        starts = starts[octets[starts + i] == word[i]]
    places: list[int] = starts.tolist()
    return places
