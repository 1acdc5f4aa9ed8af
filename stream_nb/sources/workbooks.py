"""The limits on an Excel workbook's XML, which are checked before openpyxl parses any of it."""

import zipfile
from contextlib import suppress
from typing import NoReturn
from xml.parsers import expat

from stream_nb.errors import InputError
from stream_nb.sources.unpacking import MAX_EXPANSION

# A workbook's strings are held in memory, and so are all the tags of a row or of its styles.
_MAX_XML_BYTES = 512 << 20
_ALWAYS_FINE_XML_BYTES = 16 << 20
_ALWAYS_FINE_TAGS = 100_000


class _RootReachedError(Exception):
    """Ends the parsing of a part, whose declarations all come before its first tag."""


def check_workbook(name: str, archive: zipfile.ZipFile, packed_bytes: int) -> None:
    """Refuse a workbook whose XML would take far more time and memory than its size suggests."""
    parts = archive.infolist()
    unpacked = sum(part.file_size for part in parts)
    limit = min(_MAX_XML_BYTES, max(_ALWAYS_FINE_XML_BYTES, MAX_EXPANSION * packed_bytes))
    if unpacked > limit:
        _refuse(name, f"unpacks to {unpacked >> 20} MiB, over its limit of {limit >> 20} MiB")
    if unpacked > MAX_EXPANSION * packed_bytes:
        tags = sum(archive.read(part).count(b"<") for part in parts)
        if tags > _ALWAYS_FINE_TAGS:
            _refuse(name, f"unpacks to {tags:,} tags, over its limit of {_ALWAYS_FINE_TAGS:,}")
    for part in parts:
        _refuse_entities(name, archive, part)


def _refuse_entities(name: str, archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> None:
    """Refuse XML with entities: texts that are copied wherever named. No spreadsheet has any."""

    def on_entity(*_: object) -> None:
        _refuse(name, "declares XML entities, which could unpack to far over its limit")

    def on_tag(*_: object) -> None:
        raise _RootReachedError

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = on_entity
    parser.StartElementHandler = on_tag
    with archive.open(part) as content, suppress(_RootReachedError, expat.ExpatError):
        while block := content.read(1 << 20):  # It may be no XML, but a picture.
            parser.Parse(block)
        parser.Parse(b"", True)  # Newer versions of expat put off a long declaration until told.


def _refuse(name: str, reason: str) -> NoReturn:
    raise InputError(f"{name} {reason}: save it as CSV")
