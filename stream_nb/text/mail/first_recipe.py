"""Read a raw e-mail into named fields of text, from whatever of it can be read."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from email.errors import HeaderParseError
from email.feedparser import BytesFeedParser
from email.header import decode_header
from email.message import Message
from typing import Any

import webencodings

from stream_nb.text.mail.first_markup import read_html

BODY = ""
HEADERS = frozenset([
    *["from", "sender", "reply-to", "return-path", "errors-to", "organization", "to", "cc"],
    *["subject", "date", "message-id", "in-reply-to", "references", "received", "x-originating-ip"],
    *["list-id", "list-unsubscribe", "precedence", "importance", "x-priority", "x-msmail-priority"],
    *["user-agent", "x-mailer", "x-mimeole", "mime-version"],
    *["content-type", "content-transfer-encoding"],
])  # fmt: skip
"""The headers that are read. No list of the others could name every filter's verdict."""

MAX_DEPTH = 10
MAX_PARTS = 200
MAX_HTML_PARTS = 8
MAX_LINES = 500_000
MAX_REPEATS = 20
MAX_HEADER_LENGTH = 2000

_STRUCTURE = HEADERS | {"content-disposition"}
_FEED = 1 << 14
_ENCODED_WORDS = re.compile(r"(?:=\?[\w*-]+\?[bq]\?[ ->@-~]*\?=(?: (?==\?))?)+", re.I | re.ASCII)
_VERDICT = (
    r"(?:(?:possible|probable|probably|likely|suspected) )?(?:spam|junk|bulk|phishing|unsure)"
)
_SUBJECT_TAG = re.compile(
    rf"[\[{{(<] ?\**{_VERDICT}\b[^\]}})>]{{0,30}}[\]}})>]:?"
    rf"|(?<!\*)\*++ ?{_VERDICT}\b[^*]{{0,30}}\*+|^{_VERDICT}\??:",
    re.IGNORECASE,
)


def read_mail(mail: str | bytes) -> dict[str, str]:
    r"""Return the text of the body (named ""), of each header, of links and of attachments.

    >>> read_mail("Subject: [SPAM] =?utf-8?q?Caf=C3=A9?=\nX-Spam-Flag: YES\n\nHello")
    {'subject': 'Café', '': 'Hello'}
    """
    decoded = isinstance(mail, str)
    raw = mail.encode(errors="replace") if isinstance(mail, str) else mail
    root = _parse(raw.removeprefix(BOM_UTF8).lstrip(b"\r\n"))
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in root.raw_items():
        if name in HEADERS:
            text = _header_text(value, None if decoded else _charset(root))
            fields[name].append(_SUBJECT_TAG.sub("", text).strip() if name == "subject" else text)
    pages = 0
    for part in _shown_parts(root):
        kind, name = part.get_content_type(), _parameter(part, "filename", "content-disposition")
        name = name or _parameter(part, "name")
        textual = part.get_content_maintype() in ("text", "multipart", "message")
        if name or not textual:
            fields["attachment"].append(f"{_header_text(name, None)} {kind}")
        if kind == "text/html" and (pages := pages + 1) <= MAX_HTML_PARTS:
            page = read_html(_part_text(part, decoded))
            fields[BODY].append(page.text)
            fields["link"] += page.links
        elif textual:
            fields[BODY].append(_part_text(part, decoded))
    return {name: "\n".join(texts) for name, texts in fields.items() if texts}


class _Part(Message):
    """A part that keeps the parser's work bounded: it is quadratic in depth and in parameters."""

    def __init__(self) -> None:
        super().__init__()
        self.depth = 0
        self._repeats: defaultdict[str, int] = defaultdict(int)

    def attach(self, payload: Any) -> None:
        payload.depth = self.depth + 1
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if (name := name.lower()) in _STRUCTURE and self._repeats[name] < MAX_REPEATS:
            self._repeats[name] += 1
            words = value.split(maxsplit=MAX_HEADER_LENGTH)
            super().set_raw(name, " ".join(words)[:MAX_HEADER_LENGTH])

    def get_content_type(self) -> str:
        return super().get_content_type() if self.depth < MAX_DEPTH else "text/plain"

    def get_boundary(self, failobj: Any = None) -> Any:
        return _parameter(self, "boundary").rstrip() or failobj


def _parse(raw: bytes) -> Message:
    parts: list[_Part] = []

    def new_part(policy: object = None) -> _Part:
        parts.append(_Part())
        return parts[-1]

    parser, lines = BytesFeedParser(new_part), 0
    for start in range(0, len(raw), _FEED):
        piece = raw[start : start + _FEED]
        parser.feed(piece)
        lines += max(piece.count(b"\n"), piece.count(b"\r"))
        if lines > MAX_LINES or len(parts) > MAX_PARTS:
            break
    return parser.close()


def _shown_parts(part: Message) -> Iterator[Message]:
    """Yield the leaves. Of alternatives, a mail program shows the last: the rest may be decoys."""
    if not part.is_multipart():
        yield part
        return
    children: Any = part.get_payload()
    if part.get_content_subtype() == "alternative":
        readable = [child for child in children if _is_readable(child)]
        children = readable[-1:] or children
    for child in children:
        yield from _shown_parts(child)


def _is_readable(part: Message) -> bool:
    plain_or_html = part.get_content_type() in ("text/plain", "text/html")
    return part.is_multipart() or (plain_or_html and bool(_content(part).strip()))


def _content(part: Message) -> bytes:
    content: Any = part.get_payload(decode=True)
    return content or b""


def _part_text(part: Message, decoded: bool) -> str:
    """In a mail that came as a string, only a transfer encoding still hides the charset."""
    wrapped = str(part.get("content-transfer-encoding")).lower() in ("base64", "quoted-printable")
    content = _content(part)
    return _decode(
        content, None if decoded and not wrapped and not content.isascii() else _charset(part)
    )


def _header_text(value: str, charset: str | None) -> str:
    """Decode a header's raw bytes and its encoded words."""
    text = _decode(value.encode(errors="surrogateescape"), charset)
    return _ENCODED_WORDS.sub(_decode_words, text)


def _decode_words(match: re.Match[str]) -> str:
    with suppress(HeaderParseError):
        return "".join(_decode(data, charset) for data, charset in decode_header(match[0]))
    return match[0]


def _charset(part: Message) -> str:
    return _parameter(part, "charset")


def _parameter(part: Message, name: str, header: str = "content-type") -> str:
    try:
        value = part.get_param(name, "", header)
    except (TypeError, ValueError):  # the numbering of a parameter in several pieces is broken
        return ""
    if isinstance(value, tuple):
        return _decode(value[2].encode("latin-1", "replace"), value[0])
    return value


def _decode(data: bytes, charset: str | None) -> str:
    encoding = webencodings.lookup(charset or "") or webencodings.UTF8
    text: str = webencodings.decode(data, encoding)[0]
    return text
