"""Parse regular mail with fast-mail-parser, which is compiled and releases the GIL.

Some mail it refuses, and from some it silently loses text that a mail program shows. The checks
here find those, so that `tolerant` can read them.
"""

import re

import numpy as np
from fast_mail_parser import PyLazyMimePart, parse_email_tree

from stream_nb.text.mail.charsets import is_utf8
from stream_nb.text.mail.headers import Irregular, field_name
from stream_nb.text.mail.parts import MAX_DEPTH, MAX_LINES, MAX_PARTS

_SMALL = 1 << 18
"""The parser copies a mail for each time that it was forwarded. Up to this size, that is cheap."""
_MAY_FORWARD = re.compile(rb":(?<=(?i:type):)[^\w=:]*+(?i:message|multipart\W*+digest|=)")
_TINY = 1 << 14
_MAX_HEADER_WORK = 50_000_000_000
"""For each start and each end of an encoded word together, the parser may cross the whole mail."""
_PLAIN_ENCODINGS = frozenset(["7bit", "8bit", "binary", "base64", ""])
_BOUNDARY = re.compile(r'boundary="?([^";]+)', re.IGNORECASE)
_AFTER_BOUNDARY = re.compile(rb"(?:--)?[ \t]*+\r?(?:\n|\Z)")


def parse(raw: bytes) -> PyLazyMimePart:
    """Find a mail's parts, and decode none yet. Raise `Irregular`, or the parser's ParseError."""
    if len(raw) > _TINY and _is_costly(raw):
        raise Irregular("too costly")
    root = parse_email_tree(raw, mode="lazy")
    if root.children:
        _check_tree(root, raw)
    elif root.content_type.startswith("multipart/"):
        raise Irregular("no boundary, so the text is lost")
    return root


def check_headers(text: str, raw: bytes) -> None:
    """Refuse decoded headers in which the parser has left, lost or guessed at characters."""
    if ("?" in text and "=?" in text) or "\x1b" in text or "\r" in text:
        raise Irregular("a header is not decoded")
    if not text.isascii() and ("\ufffd" in text or not is_utf8(raw)):
        raise Irregular("a header may be in another charset")


def check_encoding(transfer_encoding: str, raw: bytes) -> None:
    """Refuse a transfer encoding that the parser would not undo, or would lose bytes from."""
    name = transfer_encoding.lower()
    if name in _PLAIN_ENCODINGS:
        return
    if name != "quoted-printable" or not raw.isascii() or b"\x1b" in raw:
        raise Irregular("a part is not decoded")


def _is_costly(raw: bytes) -> bool:
    """Say whether the parser could take more than its share of time or memory."""
    lines = word_edges = 0
    for start in range(0, len(raw), _SMALL):  # NumPy counts at vector speed, and `bytes` does not.
        block = np.frombuffer(raw, np.uint8)[start : start + _SMALL]
        lines += int(np.count_nonzero(block == ord("\n")))
        is_equals = block == ord("=")
        is_query = block == ord("?")
        word_edges += int(np.count_nonzero(is_equals[:-1] & is_query[1:]))
        word_edges += int(np.count_nonzero(is_query[:-1] & is_equals[1:]))
    if lines > MAX_LINES or word_edges**2 * len(raw) > _MAX_HEADER_WORK:
        return True
    if raw.lower().count(b"content-type") > 2 * MAX_PARTS:  # The parser recurses for each level.
        return True
    return len(raw) > _SMALL and bool(_MAY_FORWARD.search(raw))


def _check_tree(root: PyLazyMimePart, raw: bytes) -> None:
    parts = [(root, 0)]
    for part, depth in parts:
        kind = part.content_type
        parts += ((child, depth + 1) for child in part.children[:MAX_PARTS])
        if depth >= MAX_DEPTH or len(parts) > MAX_PARTS:
            raise Irregular("over a limit")
        for name, values in part.headers.items():
            if field_name(name) == "content-type" and kind == "multipart/alternative":
                _check_boundary(values[0], raw)
        if kind.startswith("multipart/") and not any(map(_has_substance, part.children)):
            raise Irregular("no part was found, so the text is lost")


def _has_substance(part: PyLazyMimePart) -> bool:
    return part.encoded_size != 0


def _check_boundary(content_type: str, raw: bytes) -> None:
    """Refuse a line that only begins like a boundary. It would pass for the last alternative."""
    boundary = _BOUNDARY.search(content_type)
    opening = b"\n--" + boundary[1].encode() if boundary else b"\n--"
    at = raw.find(opening)
    while at >= 0:
        if not _AFTER_BOUNDARY.match(raw, at + len(opening)):
            raise Irregular("a line begins like a boundary")
        at = raw.find(opening, at + 1)
