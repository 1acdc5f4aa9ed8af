"""Mail as the first recipe read it, so that what was learned then can be unlearned exactly.

Stored counts depend on it, so it keeps its faults. No new mail is read this way.
"""

from collections import defaultdict
from typing import Any

import webencodings

from stream_nb.text.mail import tolerant
from stream_nb.text.mail.headers import without_verdict
from stream_nb.text.mail.parts import HEADERS, MAX_HTML_PARTS, is_textual, shown_parts
from stream_nb.text.recipes import BODY


class _Part(tolerant.TolerantPart):
    """A part that trusts the charset that it claims, and ends base64 at the first padding."""

    @property
    def content(self) -> Any:
        return self.first_piece()

    def decode(self, data: bytes, charset: str) -> str:
        encoding = webencodings.lookup(charset) or webencodings.UTF8
        return str(webencodings.decode(data, encoding)[0])


def read_fields(raw: bytes, *, was_decoded: bool) -> dict[str, str]:
    """Return a mail's fields. `was_decoded` says that it came as a string."""
    from stream_nb.text.mail.first_html import read_html

    root = tolerant.parse(raw, _Part)
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for name, value in root.raw_items():
        if name in HEADERS:
            text = root.header_text(value, "" if was_decoded else root.parameter("charset"))
            fields[name].append(without_verdict(text) if name == "subject" else text)
    pages = 0
    for part in shown_parts(root):
        if part.is_multipart():
            continue
        is_named = part.parameter("filename", "content-disposition") or part.parameter("name")
        if is_named or not is_textual(part):
            fields["attachment"].append(f"{part.filename} {part.content_type}")
        if part.content_type == "text/html" and (pages := pages + 1) <= MAX_HTML_PARTS:
            page = read_html(_part_text(part, was_decoded))
            fields[BODY].append(page.text)
            fields["link"] += page.links
        elif is_textual(part):
            fields[BODY].append(_part_text(part, was_decoded))
    fields[BODY] = fields.pop(BODY, [])
    return {name: "\n".join(texts) for name, texts in fields.items()}


def _part_text(part: tolerant.TolerantPart, was_decoded: bool) -> str:
    is_wrapped = str(part["content-transfer-encoding"]).lower() in ("base64", "quoted-printable")
    is_utf8 = was_decoded and not is_wrapped and not part.content.isascii()
    return part.decode(part.content, "" if is_utf8 else part.parameter("charset"))
