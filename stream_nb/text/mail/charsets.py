"""From the bytes of a part or a header to text, whatever charset they claim."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache

import webencodings

UNLIKE_ASCII = ("utf-7", "utf-16", "utf-32", "hz", "iso2022")
"""How the codecs' names begin in which bytes under 128 may stand for other characters."""

_NAME = re.compile(r"[\w.:-]+")
_CLAIM = re.compile(r"""charset\*?\s*=\s*["']?([\w.:-]{1,40})""")
_WIDER = {"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext", "shift_jis": "cp932"}
"""Mail programs write characters of these supersets under the narrower name."""
_NO_CHARSETS = frozenset(["ascii", "idna", "punycode", "raw-unicode-escape", "unicode-escape"])
_ASCII = bytes(range(128))
_SHIFT = b"\x1b$"
"""Leads into the Chinese, Japanese or Korean characters of an ISO 2022 charset."""
_SAMPLE = 2048


def decode(data: bytes, label: str = "") -> str:
    """Decode bytes that claim the charset `label`. A byte that does not fit becomes `�`.

    >>> decode("приз".encode("koi8-r"), "koi8-r (Russian)"), decode("café".encode(), "latin-1")
    ('приз', 'café')
    """
    codec = choose_codec(data, label)
    text = _decoded(data, codec).removeprefix("\ufeff")
    # This charset can spell half of a surrogate pair, which is no character.
    return text.encode(errors="replace").decode() if codec == "utf-7" else text


def claimed_charset(content_type: str) -> str:
    """Return the charset that a header in lower case names, or ""."""
    return claim[1] if (claim := _CLAIM.search(content_type)) else ""


def choose_codec(data: bytes, label: str) -> str:
    """Return the claimed charset, unless the bytes speak against it. Then detect one."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    claimed = _codec_of(label)
    if data.isascii():
        if claimed.startswith(UNLIKE_ASCII):
            return claimed
        if _SHIFT[0] not in data or _SHIFT not in data:  # One byte is far quicker to seek.
            return "ascii"
    elif is_utf8(data):  # Other charsets all but never make valid UTF-8 by chance.
        return "utf-8"
    elif claimed and _fits(data, claimed):
        return claimed
    return _detect(data) or claimed or "utf-8"


def is_utf8(data: bytes) -> bool:
    """Say whether bytes are valid UTF-8."""
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


@lru_cache(maxsize=256)
def _codec_of(label: str) -> str:
    """Find a charset by the name that browsers give it, or else Python. "" means not known."""
    name = match[0].lower() if (match := _NAME.search(label)) else "ascii"
    encoding = None if "ascii" in name else webencodings.lookup(name)
    if encoding and encoding.name not in ("replacement", "x-user-defined"):
        name = encoding.codec_info.name
    with suppress(LookupError, UnicodeError):
        codec = codecs.lookup(name).name
        b"a".decode(codec, "replace")  # Some codecs are not for text.
        return "" if codec in _NO_CHARSETS else _WIDER.get(codec, codec)
    return ""


def _decoded(data: bytes, codec: str) -> str:
    try:
        return data.decode(codec, "replace")
    except RuntimeError:  # Python's codec for ISO-2022-JP-2 raises it at some escapes.
        return data.decode(errors="replace")


def _fits(data: bytes, codec: str) -> bool:
    """Allow a few bad bytes, as where a line was cut in the middle of a character."""
    misfits = _decoded(data, codec).count("\ufffd")
    return 5 * misfits <= len(data.translate(None, _ASCII))


def _detect(data: bytes) -> str:
    import chardet  # It is slow to import, and most mail does without.

    start = max(0, re.search(rb"[\x1b\x80-\xff]|\Z", data).start() - 100)  # type: ignore[union-attr]
    sample = data[start : start + _SAMPLE]
    try:
        guess = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)
    except RuntimeError:  # It has tried the codec that `_decoded` speaks of.
        return ""
    return _codec_of(guess["encoding"] or "")
