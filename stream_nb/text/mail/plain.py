"""Read a mail that the parsers cannot: with a few patterns, each in one pass, and nothing else.

It knows nothing of nesting, alternatives or hidden text. But it undoes the encodings, or a sender
could break the parsers in order to hide a text from the filter.
"""

import binascii
import html
import re

import webencodings

from stream_nb.text.mail.charsets import claimed_charset
from stream_nb.text.mail.headers import header_value, without_verdict
from stream_nb.text.mail.parts import HEADERS, MAX_HEADER_LENGTH
from stream_nb.text.recipes import BODY

_MOST_PARTS = 20_000
_MOST_REFERENCES = 100_000
_BOUNDARY = re.compile(rb"\n--[^\n]{1,200}+\n(?=\r?\n|[\w-]++:)")
_HEAD = re.compile(rb"(?:[!-9;-~]++:[^\n]*+\n(?:[ \t][^\n]*+\n)*+)*+\r?(?:\n|\Z)")
_NOT_TEXT = re.compile(r"(?<![\w-])content-type:\s*+(?:application|audio|image|video)/")
_ENCODING = re.compile(r"content-transfer-encoding:[^\n]{0,100}?(base64|quoted-printable)")
_NOT_BASE64 = bytes(byte for byte in range(256) if not re.match(rb"[A-Za-z0-9+/]", bytes([byte])))
_ENCODED_WORD = re.compile(r"=\?([\w-]++)[*\w]*+\?([BbQq])\?([!->@-~]*+)\?=(?: (?==\?))?")
_MARKUP = re.compile(r"<(?i:style|script)\b[^<]*+|<[A-Za-z/!][^<>]*+>")
_REFERENCE = re.compile(r"&#?\w{1,10};")


def read_fields(raw: bytes) -> dict[str, str]:
    r"""Return a mail's fields. That it needed this reading is evidence, as an `attachment`.

    >>> read_fields(b"Subject: =?utf-8?q?Caf=C3=A9?=\nContent-Transfer-Encoding: base64\n\nSGk=")
    {'subject': 'Café', 'content-transfer-encoding': 'base64', 'attachment': 'unreadable', '': 'Hi'}
    """
    fields = {
        name: _ENCODED_WORD.sub(_decoded_word, value[:MAX_HEADER_LENGTH])
        for name in HEADERS
        if (value := header_value(raw, name))
    }
    if "subject" in fields:
        fields["subject"] = without_verdict(fields["subject"])
    text = "\n".join(filter(None, map(_text_of_part, _BOUNDARY.split(raw, _MOST_PARTS))))
    text = _MARKUP.sub(" ", text)
    text = _REFERENCE.sub(lambda reference: html.unescape(reference[0]), text, _MOST_REFERENCES)
    return fields | {"attachment": "unreadable", BODY: text.strip()}


def _text_of_part(part: bytes) -> str:
    head = _HEAD.match(part)
    start = head.end() if head else 0
    headers = part[:start].decode("latin-1").lower()
    if _NOT_TEXT.search(headers) and ".htm" not in headers:
        return ""
    content = part[start:]
    encoding = found[1] if (found := _ENCODING.search(headers)) else ""
    if encoding == "base64":
        content = _from_base64(content.partition(b"\n--")[0])
    elif encoding:
        content = binascii.a2b_qp(content)
    return _decoded(content, claimed_charset(headers))


def _decoded_word(word: re.Match[str]) -> str:
    charset, encoding, written = word.groups()
    is_base64 = encoding in "Bb"
    data = _from_base64(written.encode()) if is_base64 else binascii.a2b_qp(written, header=True)
    return _decoded(data, charset)


def _from_base64(written: bytes) -> bytes:
    digits = written.translate(None, _NOT_BASE64)
    is_one_over = len(digits) % 4 == 1  # One digit is no byte.
    return binascii.a2b_base64(digits[: len(digits) - is_one_over] + b"==")


def _decoded(data: bytes, charset: str) -> str:
    encoding = webencodings.lookup(charset) or webencodings.UTF8
    return str(webencodings.decode(data, encoding)[0])
