"""JSON Lines, passed on unparsed, and JSON documents that list messages."""

import codecs
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import msgspec
import orjson

from stream_nb.errors import InputError
from stream_nb.messages import MAX_RECORD_BYTES, Records
from stream_nb.settings import InputSettings
from stream_nb.sources import columns
from stream_nb.sources.lines import line_records
from stream_nb.sources.source import TOO_LONG, Item, Request, Source, batched
from stream_nb.sources.streams import HEAD_BYTES, Stream

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
_SAMPLE = 100
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")
_OBJECT = re.compile(rb'\{\s*("|\}|$)')


def is_document(stream: Stream) -> bool:
    """Whether JSON is laid out as an array, or as objects that span lines."""
    lines = _first_lines(stream)
    if not lines:
        return False
    if re.match(rb'\[\s*(\{\s*"|"|\]\s*$)', b"".join(lines[:3])):
        return len(lines) == 1 or not lines[0].endswith(b"]")
    if len(lines) == 1:
        return stream.suffix == ".json" and lines[0].startswith(b"{")
    opens = lines[0].startswith(b"{") and lines[0].endswith((b"{", b"[", b","))
    return opens and (lines[0].endswith(b"[") or not _parse(lines[1]))


def is_lines(stream: Stream) -> bool:
    lines = _first_lines(stream)
    objects = [bool(_OBJECT.match(line)) for line in lines]
    return stream.suffix in _SUFFIXES or not lines or objects[0] or 2 * sum(objects) >= len(lines)


def open_lines(request: Request, stream: Stream) -> Source:
    roles = _roles(request, stream, map(_parse, _first_lines(stream)))
    settings = InputSettings(
        text_field=() if roles.text == ("text",) else roles.text,
        label_field=None if roles.label == "label" else roles.label,
        id_field=None if roles.id == "id" else roles.id,
    )
    return _source(request, stream, "JSON Lines", roles, settings, line_records(stream))


def open_document(request: Request, stream: Stream) -> Source:
    """Fields that were found under another usual name get the standard one."""
    messages = chain.from_iterable(map(_messages, _values(stream)))
    first, given = list(_sample(messages)), request.settings
    roles = _roles(request, stream, [message for message in first if isinstance(message, dict)])
    found = [
        (roles.text[0], "text", given.text_field),
        (roles.label, "label", given.label_field),
        (roles.id, "id", given.id_field),
    ]
    renames = {name: standard for name, standard, stated in found if name and not stated}
    records = batched(_items(chain(first, messages), renames), stream.name)
    return _source(request, stream, "JSON", roles, given, records)


def _sample(messages: Iterator[Any]) -> Iterator[Any]:
    size = 0
    for message in islice(messages, _SAMPLE):
        yield message
        if (size := size + len(json.dumps(message))) > HEAD_BYTES:
            return


def _first_lines(stream: Stream) -> list[bytes]:
    lines = re.finditer(rb"\S[^\r\n]*", stream.head.removeprefix(codecs.BOM_UTF8))
    return [line[0].rstrip() for line in islice(lines, _SAMPLE)]


def _parse(line: bytes) -> dict[str, Any]:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def _source(
    request: Request,
    stream: Stream,
    kind: str,
    roles: columns.Roles,
    settings: InputSettings,
    records: Iterator[Records],
) -> Source:
    shown = replace(roles, text=()) if request.features else roles
    description = f"{kind}, in {stream.encoding}; {shown.describe()}"
    settings = msgspec.structs.replace(settings, format="json")
    return Source(request.name, settings, description, records, stream.progress)


def _roles(request: Request, stream: Stream, sample: Iterable[dict[str, Any]]) -> columns.Roles:
    """Fields keep their own names unless the sample lacks those and has one other usual name."""
    fields: dict[str, list[str]] = {}
    for message in sample:
        for name, value in message.items():
            if isinstance(value, str | int | float | None):
                fields.setdefault(name, []).append(str(value))
    given = request.settings
    text, label = given.text_field, given.label_field
    texts = columns.named(fields, "text", columns.TEXT_NAMES)
    if texts and not text and not request.features:
        text = (columns.the_one(request, "text_field", texts, fields),)
    # A live pipe's first line, or a sample, may lack the label that a later message has.
    live = stream.progress() is None and not request.labelled
    labels = [] if live or b'"label"' in stream.head else columns.named_labels(fields)
    if not label and labels and (len(labels) == 1 or request.labelled):
        label = columns.the_one(request, "label_field", labels, fields)
    id_ = given.id_field or next(iter(columns.named(fields, "id", frozenset())), None)
    return columns.Roles(text or ("text",), label or "label", id_)


def _items(messages: Iterable[Any], renames: dict[str, str]) -> Iterator[Item]:
    for number, message in enumerate(messages, 1):
        if isinstance(message, dict):
            message = {renames.get(name, name): value for name, value in message.items()}
        try:
            yield number, msgspec.json.encode(message), None
        except UnicodeEncodeError:
            yield number, json.dumps(message).encode(), "the record is not UTF-8; try --encoding"


def _messages(value: Any) -> list[Any]:
    """A value as messages: a bare string is a text, and {"data": [...]} is its list."""
    if isinstance(value, str):
        return [{"text": value}]
    if isinstance(value, dict) and not columns.named(value, "text", columns.TEXT_NAMES):
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1:
            return lists[0]
    return [value]


def _values(stream: Stream) -> Iterator[Any]:
    """The values in an array, or one after another, holding little more than one at a time."""
    decode = json.JSONDecoder().raw_decode
    texts = codecs.iterdecode(stream.blocks(), "utf-8", "surrogateescape")
    text, at, lines_before, depth = "", 0, 0, 0
    while True:
        between = _BETWEEN_VALUES.match(text, at)
        assert between
        depth += between[0].count("[") - between[0].count("]")
        at = between.end()
        try:
            value, at = decode(text, at)
        except (ValueError, RecursionError) as error:
            too_long = len(text) - at > MAX_RECORD_BYTES
            if too_long or not (more := next(texts, "")):
                if at == len(text) and not depth:
                    return
                line = lines_before + getattr(error, "lineno", 1)
                reason = getattr(error, "msg", "too deep or too large a value")
                raise InputError(
                    f"{stream.name}, line {line}: not valid JSON ({reason})"
                    + (f", or a value is {TOO_LONG}" if too_long else "")
                    + "; mend it, or save it as JSON Lines"
                ) from None
            lines_before += text.count("\n", 0, at)
            text, at = text[at:] + more, 0
        else:
            yield value
