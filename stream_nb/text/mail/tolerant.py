"""Parse any mail, however broken, with the standard library: slowly, but in bounded time."""

import binascii
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from functools import cached_property
from itertools import count, islice, takewhile
from typing import Any

from stream_nb.text.mail import charsets
from stream_nb.text.mail.parts import (
    HEADERS,
    MAIL_TYPES,
    MAX_DEPTH,
    MAX_HEADER_LENGTH,
    MAX_LINES,
    MAX_PARTS,
    MAX_REPEATS,
    is_textual,
    opened_as,
    shown_parts,
)

_KEPT_HEADERS = frozenset([*HEADERS, "content-disposition"])
_MAX_DETECTIONS = 200
"""So many pieces of a mail's headers may have their charset detected, which is slow."""
_FEED = 1 << 14
_ENCODED_WORDS = re.compile(r"(?:=\?[\w*-]+\?[bq]\?[ ->@-~]*\?=(?: (?==\?))?)+", re.I | re.ASCII)
_WRAPPINGS = ("base64", "quoted-printable")
_COMMENT = re.compile(r"\([^()]*+\)")
_NAME = re.compile(r"[a-z0-9-]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/\s]*", re.ASCII)
_NOT_BASE64 = re.compile(r"[^A-Za-z0-9+/=]+")
_FIRST_PIECE = re.compile(r"(?:=*+[^=]=*+[^=]=?[^=][^=])*+=*+[^=]=*+[^=](?:==|=?[^=]=)")
"""Base64, up to the first padding that completes a group of four. Other padding is stray."""


class TolerantPart(Message):
    """A `parts.Part` that keeps the parser from being quadratic in depth and in parameters."""

    def __init__(self, detections: Iterator[int]) -> None:
        """`detections` is a counter that all the parts of a mail share."""
        super().__init__()
        self._detections = detections
        self.depth = 0
        self._written = ""
        self._repeats: defaultdict[str, int] = defaultdict(int)

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if (name := name.lower()) in _KEPT_HEADERS and self._repeats[name] < MAX_REPEATS:
            self._repeats[name] += 1
            words = value.split(maxsplit=MAX_HEADER_LENGTH)
            super().set_raw(name, " ".join(words)[:MAX_HEADER_LENGTH])

    def set_payload(self, payload: Any, charset: Any = None) -> None:
        self._written = payload if isinstance(payload, str) else ""
        super().set_payload(payload, charset)

    def get_content_type(self) -> str:
        return super().get_content_type() if self.depth < MAX_DEPTH else "text/plain"

    def get_content_maintype(self) -> str:
        """Leave an encoded mail whole, since the library would parse it undecoded."""
        kind = super().get_content_maintype()
        return "text" if kind == "message" and self.encoding in _WRAPPINGS else kind

    def get_boundary(self, failobj: Any = None) -> Any:
        return self.parameter("boundary").rstrip() or failobj

    @property
    def content_type(self) -> str:
        return self.get_content_type()

    @property
    def children(self) -> list[Any]:
        return list(self.get_payload()) if self.is_multipart() else []

    @property
    def filename(self) -> str:
        written = self.parameter("filename", "content-disposition") or self.parameter("name")
        return self.header_text(written, "")

    @cached_property
    def headers(self) -> dict[str, list[str]]:
        headers = defaultdict(list)
        for name, value in self.raw_items():
            headers[name].append(self.header_text(value, "" if value.isascii() else self.charset))
        return headers

    @property
    def encoding(self) -> str:
        """The transfer encoding's name, without the comments that may stand around it."""
        written = _COMMENT.sub(" ", str(self.get("content-transfer-encoding", ""))).lower()
        return name[0] if (name := _NAME.search(written)) else ""

    def _first_piece(self) -> bytes:
        """The body, out of its transfer encoding. Base64 ends at its first padding.

        Some versions of Python stop there and others read on, and hashes must not depend on that.
        """
        is_base64 = self.encoding == "base64"
        if is_base64 and (piece := _FIRST_PIECE.match(_NOT_BASE64.sub("", self._written))):
            return binascii.a2b_base64(piece[0].replace("=", "") + "==")
        bare = Message()  # The library would trip over this part's other headers.
        bare["content-transfer-encoding"] = self.encoding
        bare.set_payload(self._written)
        content: Any = bare.get_payload(decode=True) or b""
        return bytes(content)

    @cached_property
    def content(self) -> bytes:
        """The body, out of its transfer encoding. Base64 may be in several padded pieces."""
        content = self._first_piece()
        if content and self.encoding == "base64":
            _, *later = filter(None, f" {self._written}".split("=", MAX_LINES))
            with suppress(binascii.Error):
                pieces = takewhile(_BASE64.fullmatch, later)
                content += b"".join(binascii.a2b_base64(f"{piece}==") for piece in pieces)
        return content

    @cached_property
    def charset(self) -> str:
        """The likeliest charset of a header that is not UTF-8: the text's, if it extends ASCII."""
        texts = (part for part in shown_parts(self) if is_textual(part) and not part.children)
        part = next(texts, self)
        codec = charsets.choose_codec(part.content, part.parameter("charset"))
        return "" if codec.startswith(charsets.UNLIKE_ASCII) else codec

    def parameter(self, name: str, header: str = "content-type") -> str:
        """Return a parameter of a header, or ""."""
        try:
            value = self.get_param(name, "", header)
        except (TypeError, ValueError):  # The numbering of a parameter in pieces is broken.
            return ""
        if isinstance(value, tuple):
            return self.decode(value[2].encode("latin-1", "replace"), value[0] or "")
        return value

    def header_text(self, value: str, charset: str) -> str:
        """Decode a header's raw bytes, and its encoded words."""
        text = self.decode(value.encode(errors="surrogateescape"), charset)
        return _ENCODED_WORDS.sub(self._decode_words, text)

    def decode(self, data: bytes, charset: str) -> str:
        """Turn bytes that claim a charset into text."""
        is_plain = data.isascii() and b"\x1b" not in data
        may_detect = is_plain or next(self._detections) < _MAX_DETECTIONS
        return charsets.decode(data, charset) if may_detect else data.decode(errors="replace")

    def _decode_words(self, match: re.Match[str]) -> str:
        with suppress(HeaderParseError):
            words = decode_header(match[0])
            return "".join(self.decode(data, charset or "") for data, charset in words)
        return match[0]


def parse(raw: bytes) -> TolerantPart:
    """Parse a mail, and those that it forwards, as far as the limits on lines and parts allow."""
    parts: list[TolerantPart] = []
    detections = count()
    lines = 0

    def parse_at(depth: int, data: bytes) -> TolerantPart:
        nonlocal lines

        def new_part(policy: object = None) -> TolerantPart:
            parts.append(TolerantPart(detections))
            parts[-1].depth = depth
            return parts[-1]

        parser = BytesFeedParser(new_part)
        for start in range(0, len(data), _FEED):
            piece = data[start : start + _FEED]
            parser.feed(piece)
            lines += max(piece.count(b"\n"), piece.count(b"\r"))
            if lines > MAX_LINES or len(parts) > MAX_PARTS:
                break
        return parser.close()

    root = parse_at(0, raw)
    for part in islice(parts, MAX_PARTS):  # The list grows meanwhile.
        if not part.children and opened_as(part) in MAIL_TYPES:
            part.set_payload([parse_at(part.depth + 1, part.content)])
    return root
