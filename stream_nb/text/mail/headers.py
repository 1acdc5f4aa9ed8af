"""The text of the headers that are read, by their names in lower case."""

import re
from codecs import BOM_UTF8
from functools import lru_cache

from stream_nb.text.mail.parts import HEADERS, MAX_HEADER_LENGTH, MAX_REPEATS, Part

_NAME = re.compile(r"[!-9;-~]{1,200}")
_VERDICT_WORD = re.compile("spam|junk|bulk|phishing|unsure")
_VERDICT = rf"(?:(?:possible|probable|probably|likely|suspected) )?(?:{_VERDICT_WORD.pattern})"
_SUBJECT_TAG = re.compile(
    rf"[\[{{(<] ?\**{_VERDICT}\b[^\]}})>]{{0,30}}[\]}})>]:?"
    rf"|(?<!\*)\*++ ?{_VERDICT}\b[^*]{{0,30}}\*+|^{_VERDICT}\??:",
    re.IGNORECASE | re.MULTILINE,
)
END_OF_HEADERS = re.compile(rb"\n\r?\n")
_SEARCHED_BYTES = 1 << 18


class Irregular(Exception):
    """The quick parser may have misread this mail."""


def read_headers(part: Part) -> dict[str, str]:
    """Return a part's headers. The values of one that is repeated are lines of one text."""
    headers: dict[str, str] = {}
    for written, values in part.headers.items():
        if name := field_name(written):
            text = "\n".join(values)
            if len(text) > MAX_HEADER_LENGTH or len(values) > MAX_REPEATS:
                text = "\n".join(value[:MAX_HEADER_LENGTH] for value in values[:MAX_REPEATS])
            if name not in headers:
                headers[name] = text
            elif len(headers[name]) < MAX_REPEATS * MAX_HEADER_LENGTH:  # Written in another case.
                headers[name] += f"\n{text}"
    return headers


@lru_cache(maxsize=4096)
def field_name(written: str) -> str:
    """Return a header's name in lower case, or "" if that header is not read."""
    if not _NAME.fullmatch(written):
        raise Irregular("a line of text was taken for a header")
    name = written.lower()
    return name if name in HEADERS else ""


def header_value(raw: bytes, name: str) -> str | None:
    r"""Return the first header of a name as it is written, on one line, without parsing the mail.

    >>> header_value(b"To: b\nMessage-ID:\n <1@a.example>\n\nHello", "message-id")
    '<1@a.example>'
    """
    head = b"\n" + raw[:_SEARCHED_BYTES].removeprefix(BOM_UTF8).lstrip(b"\r\n")
    end = END_OF_HEADERS.search(head)
    header = _header_pattern(name).search(head, 0, end.start() if end else len(head))
    return b" ".join(header[1].split()).decode(errors="replace") if header else None


@lru_cache(maxsize=256)
def _header_pattern(name: str) -> re.Pattern[bytes]:
    return re.compile(rb"\n(?i:%b):(.*+(?:\n[ \t].*+)*+)" % re.escape(name.encode()))


def without_verdict(subject: str) -> str:
    """Remove the tag, such as `[SPAM]`, that an earlier filter left in a subject."""
    if _VERDICT_WORD.search(subject.lower()):  # This is far quicker than looking for a whole tag.
        subject = _SUBJECT_TAG.sub("", subject)
    return subject.strip()
