"""Cut the content of large attachments out of a mail, so that no parser or check has to cross it.

A stretch without a dash, as base64 is, holds no boundary. That alone does not show that it is an
attachment, since text can be written that way too. So each stretch is first replaced by a marker,
and is cut out only if the parser finds that marker as the whole content of a part that is not read.
"""

import secrets
from base64 import b64encode
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

from fast_mail_parser import ParseError

from stream_nb.text.mail.headers import END_OF_HEADERS
from stream_nb.text.mail.parts import Part, is_text_type, opened_as

LARGE = 1 << 16
_LONGEST_HEADERS = 4096
_SECRET = secrets.token_hex(12)
"""A sender who knew the markers could pass a text off as an attachment."""

_Stretch = tuple[int, int]


def without_attachments(raw: bytes, start: int, parse: Callable[[bytes], Part]) -> bytes:
    """Return the mail that begins at `start`, with a few bytes for each large attachment."""
    stretches = {f"{_SECRET}{at}".encode(): (at, end) for at, end in _stretches(raw, start)}
    if not stretches:
        return raw[start:]
    found = set(_unread_contents(parse(_with_markers(raw, start, stretches))))
    attached = {
        marker: stretch
        for marker, stretch in stretches.items()
        if marker in found or b64encode(marker) in found
    }
    return _with_markers(raw, start, attached)


def _stretches(raw: bytes, start: int) -> Iterator[_Stretch]:
    """Yield each long run of lines that has no dash, and follows a blank line."""
    probe = start + LARGE
    while probe < len(raw):
        first = max(raw.rfind(b"-", start, probe), start)
        dash = raw.find(b"-", probe)
        end = raw.rfind(b"\n", first, dash) if dash >= 0 else len(raw)
        blank_line = END_OF_HEADERS.search(raw, first, first + _LONGEST_HEADERS)
        if blank_line and end - blank_line.end() >= LARGE:
            yield blank_line.end(), end
        probe = dash + LARGE if dash >= 0 else len(raw)


def _with_markers(raw: bytes, start: int, stretches: Mapping[bytes, _Stretch]) -> bytes:
    pieces: list[bytes] = []
    for marker, (at, end) in stretches.items():
        pieces += raw[start:at], b64encode(marker)
        start = end
    return b"".join([*pieces, raw[start:]])


def _unread_contents(part: Part) -> Iterator[bytes]:
    for child in part.children:
        yield from _unread_contents(child)
    if not part.children and not is_text_type(opened_as(part)):
        with suppress(ParseError):
            yield (part.content or b"").strip()
