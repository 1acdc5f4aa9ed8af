"""The tree of a mail's parts, as either parser gives it, and the limits on both."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, Self, TypeVar

HEADERS = (
    *("from", "sender", "reply-to", "return-path", "errors-to", "organization", "to", "cc"),
    *("subject", "date", "message-id", "in-reply-to", "references", "received", "x-originating-ip"),
    *("list-id", "list-unsubscribe", "precedence", "importance", "x-priority", "x-msmail-priority"),
    *("user-agent", "x-mailer", "x-mimeole", "mime-version"),
    *("content-type", "content-transfer-encoding"),
)
"""The headers that are read. No list of the others could name every filter's verdict."""

_TEXTUAL = ("text/", "multipart/", "message/")
_TYPES_BY_SUFFIX = {
    **dict.fromkeys(["htm", "html", "shtml", "xhtml"], "text/html"),
    "txt": "text/plain",
    "eml": "message/rfc822",
}
MAIL_TYPES = ("message/rfc822", "message/global")

MAX_DEPTH = 10
MAX_PARTS = 200
MAX_HTML_PARTS = 8
MAX_LINES = 500_000
MAX_REPEATS = 20
MAX_HEADER_LENGTH = 2000


class Part(Protocol):
    """A mail, or one of its parts. A forwarded mail is the only child of its part."""

    @property
    def content_type(self) -> str: ...
    @property
    def filename(self) -> str: ...
    @property
    def headers(self) -> Mapping[str, list[str]]: ...
    @property
    def content(self) -> bytes | None: ...
    @property
    def children(self) -> Sequence[Self]: ...


AnyPart = TypeVar("AnyPart", bound=Part)


def shown_parts(part: AnyPart) -> Iterator[AnyPart]:
    """Yield a part and those within it.

    Of alternatives, a mail program shows only the last that it can: the rest may be decoys.
    """
    yield part
    children = part.children
    if part.content_type.endswith("/alternative"):
        shown = next(filter(_is_readable, reversed(children)), None)
        children = children if shown is None else [shown]
    for child in children:
        yield from shown_parts(child)


def is_textual(part: Part) -> bool:
    """Say whether a part with no children is text, as a broken container is too."""
    return part.content_type.startswith(_TEXTUAL)


def is_text_type(kind: str) -> bool:
    """Say whether a part of this type with no children is read. One of no valid type is."""
    return kind.startswith(_TEXTUAL) or "/" not in kind


def opened_as(part: Part) -> str:
    """Return the type that a part has for its recipient, who opens a file by its name."""
    if is_textual(part):
        return part.content_type
    _, dot, suffix = part.filename.lower().rstrip(". ").rpartition(".")
    return _TYPES_BY_SUFFIX.get(dot and suffix, part.content_type)


def _is_readable(part: Part) -> bool:
    plain_or_html = part.content_type in ("text/plain", "text/html")
    return bool(part.children or (plain_or_html and (part.content or b"").strip()))
