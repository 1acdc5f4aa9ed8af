"""Read a raw e-mail into named fields of text, from whatever of it can be read."""

import re
from codecs import BOM_UTF8

from fast_mail_parser import ParseError

from stream_nb.text.mail import attachments, charsets, plain, quick, tolerant
from stream_nb.text.mail.headers import Irregular, read_headers, without_verdict
from stream_nb.text.mail.parts import (
    HEADERS,
    MAIL_TYPES,
    MAX_HTML_PARTS,
    Part,
    is_text_type,
    opened_as,
    shown_parts,
)
from stream_nb.text.recipes import BODY

FIELDS = (BODY, "link", "attachment", *HEADERS)

_ENVELOPE = re.compile(rb"From [^\r\n]*+\r?\n(?=[\w-]++:)")
"""The line with which an mbox begins a mail."""
_META_CHARSET = re.compile(rb"""<meta\s[^<>]{0,200}?charset\s*=\s*["']?([\w.:-]{1,40})""", re.I)
_DELETES_SPACE = re.compile(r"""(?=.*format\s*=\s*"?flowed).*delsp\s*=\s*"?yes""")
_FLOWED_BREAK = re.compile(r"(?<!^--) \r?\n>* ?", re.MULTILINE)


def read_mail(mail: str | bytes) -> dict[str, str]:
    r"""Return the text of each header, of links and of attachments, and last of the body.

    A mail that makes a parser raise is read plainly. One that crashes a parser, or holds it up,
    does the same to this process: `runtime.mail` is for mail that strangers send.

    >>> read_mail("Subject: [SPAM] =?utf-8?q?Caf=C3=A9?=\nX-Spam-Flag: YES\n\nHello")
    {'subject': 'Café', '': 'Hello'}
    """
    try:
        return parse_mail(mail)
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic in a compiled library is no Exception.
        return read_plainly(mail)


def parse_mail(mail: str | bytes) -> dict[str, str]:
    """Return a mail's fields as the parsers read them, and let any failure of theirs through."""
    raw, start = _find_start(mail)
    is_large = len(raw) > attachments.LARGE
    raw = attachments.without_attachments(raw, start, _parse) if is_large else raw[start:]
    try:
        return _read_fields(quick.parse(raw), checked_against=raw)
    except (Irregular, ParseError):
        return _read_fields(tolerant.parse(raw))


def read_plainly(mail: str | bytes) -> dict[str, str]:
    """Return a mail's fields without the parsers, for a mail that they fail on."""
    raw, start = _find_start(mail)
    return plain.read_fields(raw[start:])


def _find_start(mail: str | bytes) -> tuple[bytes, int]:
    """Return a mail's bytes, and where its headers start among them."""
    raw = mail.encode(errors="replace") if isinstance(mail, str) else mail
    raw = raw.removeprefix(BOM_UTF8).lstrip()
    envelope = _ENVELOPE.match(raw)
    return raw, envelope.end() if envelope else 0


def _parse(raw: bytes) -> Part:
    try:
        return quick.parse(raw)
    except (Irregular, ParseError):
        return tolerant.parse(raw)


def _read_fields(root: Part, checked_against: bytes | None = None) -> dict[str, str]:
    """Gather the fields of a parsed mail. Check the quick parser's work against the raw mail."""
    fields = read_headers(root)
    texts: list[str] = []
    links: list[str] = []
    for part in shown_parts(root) if root.children else (root,):
        kind = opened_as(part)
        if part.children:
            if kind.startswith("message/"):  # A forwarded mail's headers count as this one's.
                for name, text in read_headers(part.children[0]).items():
                    _append(fields, name, text)
            continue
        if checked_against and kind in MAIL_TYPES:
            raise Irregular("a forwarded mail is not parsed")
        is_read = is_text_type(kind)
        if part.filename or not is_read:
            _append(fields, "attachment", f"{part.filename} {part.content_type}")
        if not is_read:
            continue
        headers = fields if part is root else read_headers(part)
        if checked_against:
            quick.check_encoding(headers.get("content-transfer-encoding", ""), checked_against)
        text = _part_text(part, kind, headers.get("content-type", "").lower())
        if kind == "text/html" and len(links) < MAX_HTML_PARTS:
            from stream_nb.text.mail.html import read_html  # The import loads a kernel.

            text, addresses = read_html(text)
            links.append(addresses)
        texts.append(text)
    if checked_against:
        quick.check_headers("".join(fields.values()), checked_against)
    if "subject" in fields:
        fields["subject"] = without_verdict(fields["subject"])
    if any(links):
        fields["link"] = "\n".join(links)
    fields[BODY] = "\n".join(texts)
    return fields


def _append(fields: dict[str, str], name: str, text: str) -> None:
    fields[name] = f"{fields[name]}\n{text}" if name in fields else text


def _part_text(part: Part, kind: str, content_type: str) -> str:
    """Decode a text part. `content_type` is its whole header, in lower case."""
    content = part.content or b""
    label = charsets.claimed_charset(content_type)
    is_page = kind == "text/html" or "html" in content_type
    if not label and is_page and (meta := _META_CHARSET.search(content, 0, 4096)):
        label = meta[1].decode().lower().replace("utf-16", "utf-8")  # It was readable as ASCII.
    text = charsets.decode(content, label)
    if "delsp" in content_type and _DELETES_SPACE.match(content_type):
        return _FLOWED_BREAK.sub("", text)
    return text
