"""JSON Lines, passed on unparsed, and JSON documents that list messages."""

import codecs
import json
import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import msgspec
import orjson

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.messages import MAX_RECORD_BYTES
from stream_nb.serde.learned import LearnedFields
from stream_nb.sources import columns, delimited
from stream_nb.sources.lines import line_records
from stream_nb.sources.source import TOO_LONG, Item, Request, Source, batched
from stream_nb.sources.streams import HEAD_BYTES, Stream

log = logging.getLogger(__name__)

_SUFFIXES = frozenset({".json", ".jsonl", ".ndjson"})
_SAMPLE = 100
_MISENCODED = Problem(Reason.MALFORMED, "the record is not UTF-8; try --encoding")
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")
_ARRAY = re.compile(rb'\[\s*(\{\s*"|"|\]\s*$)')
_OBJECT = re.compile(rb'\{\s*("(?!"[^:])|\}|$)')  # Doubled quotes are those of a table's cell.


def detect(stream: Stream) -> str | None:
    """`json` for an array or for objects that span lines, `jsonl` for an object on each line."""
    lines = _first_lines(stream)
    if not lines:
        return "jsonl"
    if _is_document(lines, stream.suffix):
        return "json"
    objects = [bool(_OBJECT.match(line)) for line in lines]
    mostly_objects = 2 * sum(objects) >= len(lines) and stream.suffix not in delimited.SUFFIXES
    is_json = stream.suffix in _SUFFIXES or objects[0] or mostly_objects
    return "jsonl" if is_json else None


def open_lines(request: Request, stream: Stream) -> Source:
    """Read JSON Lines. The source's settings name any field that has another usual name."""
    fields = _fields(request, map(parse_object, _first_lines(stream)))
    roles = _roles(request, stream, fields)
    settings = msgspec.structs.replace(
        request.decoding("json"),
        text_field=() if roles.text == ("text",) else roles.text,
        label_field=None if roles.label == "label" else roles.label,
        id_field=None if roles.id == "id" else roles.id,
    )
    read = _as_decoded(request, roles, fields)
    description = f"JSON Lines, in {stream.encoding}; {read.describe()}"
    records = line_records(stream)
    remembered = _remembered(read, fields)
    return Source(stream.name, settings, description, records, stream.progress, columns=remembered)


def open_document(request: Request, stream: Stream) -> Source:
    """Read a JSON document. A field that has another usual name gets the standard one."""
    messages = chain.from_iterable(map(_messages, _values(stream)))
    first = list(_sample(messages))
    fields = _fields(request, [message for message in first if isinstance(message, dict)])
    roles = _roles(request, stream, fields)
    settings = request.decoding("json")
    names = [
        ("text", next(iter(roles.text), None), settings.text_field),
        ("label", roles.label, settings.label_field),
        ("id", roles.id, settings.id_field),
    ]
    renamed = {standard: name for standard, name, stated in names if name and not stated}
    records = batched(_items(chain(first, messages), renamed, request), stream.name)
    read = _as_decoded(request, roles, fields)
    description = f"JSON, in {stream.encoding}; {read.describe()}"
    source = Source(stream.name, settings, description, records, stream.progress, renamed=renamed)
    return replace(source, columns=_remembered(read, fields))


def _is_document(lines: list[bytes], suffix: str) -> bool:
    first = lines[0]
    if _ARRAY.match(b"".join(lines[:3])):
        return len(lines) == 1 or not first.endswith(b"]")
    if len(lines) == 1:
        return suffix == ".json" and first.startswith(b"{")
    opens = first.startswith(b"{") and first.endswith((b"{", b"[", b","))
    return opens and (first.endswith(b"[") or not parse_object(lines[1]))


def _sample(messages: Iterator[Any]) -> Iterator[Any]:
    size = 0
    for message in islice(messages, _SAMPLE):
        yield message
        if (size := size + len(json.dumps(message))) > HEAD_BYTES:
            return


def _first_lines(stream: Stream) -> list[bytes]:
    lines = re.finditer(rb"\S[^\r\n]*", stream.head.removeprefix(codecs.BOM_UTF8))
    return [line[0].rstrip() for line in islice(lines, _SAMPLE)]


def parse_object(line: bytes) -> dict[str, Any]:
    """The fields of a JSON object. Anything else has none."""
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError:
        return {}
    return value if isinstance(value, dict) else {}


def _fields(request: Request, sample: Iterable[dict[str, Any]]) -> columns.Columns:
    """The values of each plain field of some messages, but for the request's extra fields."""
    fields: dict[str, list[str]] = {}
    for message in sample:
        for name, value in message.items():
            if isinstance(value, str | int | float | None) and name not in request.extra_fields:
                fields.setdefault(name, []).append(str(value))
    return fields


def _roles(request: Request, stream: Stream, fields: columns.Columns) -> columns.Roles:
    """Choose the fields of the text, the label and the id.

    Each keeps its standard name unless the sample lacks that and has one other usual name.
    The model's own fields need no guess, since the decoder looks for them in each record.
    """
    stated = request.settings
    unused = request.config.model.columns.get("unused", ())
    free = {name: cells for name, cells in fields.items() if name not in unused}
    text = stated.text_field or ("text",)
    if request.takes_rows:
        text = ()
    elif not stated.text_field:
        found = _learned(request, "text", fields)
        lack = columns.lacking(request, "text", found)
        if found and lack and not request.is_live(stream.progress):
            log.warning("Warning: %s in its first records.", lack)
        texts = [] if found else columns.named(free, "text")
        if texts and texts != ["text"]:
            text = (columns.the_one(request, "text_field", texts, fields),)
            columns.check_learned_text(request, text, fields)
    # A live pipe's first line, or a sample, may lack the label that a later message has.
    is_settled = request.is_live(stream.progress) or b'"label"' in stream.head
    labels = [] if is_settled or _learned(request, "label", fields) else columns.named_labels(free)
    label = stated.label_field
    if not label and labels and (len(labels) == 1 or request.labelled):
        label = columns.the_one(request, "label_field", labels, fields)
    ids = [] if _learned(request, "id", fields) else columns.spelled(fields, "id")
    return columns.Roles(text, label or "label", stated.id_field or next(iter(ids), None))


def _learned(request: Request, role: str, fields: columns.Columns) -> tuple[str, ...]:
    """The model's own fields for a role, if the decoder will read those of the sample."""
    names = LearnedFields(request.config, (role,)).preferred(role, fields)
    return tuple(name for name in names if name in fields)


def _as_decoded(request: Request, roles: columns.Roles, fields: columns.Columns) -> columns.Roles:
    """The roles, with the model's own fields where the decoder will take those instead."""
    return columns.Roles(
        _learned(request, "text", fields) or roles.text,
        next(iter(_learned(request, "label", fields)), roles.label),
        next(iter(_learned(request, "id", fields)), roles.id),
    )


def _remembered(roles: columns.Roles, fields: columns.Columns) -> dict[str, tuple[str, ...]]:
    used = {*roles.text, roles.label, roles.id}
    return roles.remembered([name for name in fields if name not in used])


def _items(messages: Iterable[Any], renamed: dict[str, str], request: Request) -> Iterator[Item]:
    standard = {name: standard for standard, name in renamed.items()}
    to_copy = standard.keys() & request.config.output.copy_field
    for number, message in enumerate(messages, 1):
        if isinstance(message, dict):
            copied = {name: message[name] for name in message.keys() & to_copy}
            message = {standard.get(name, name): value for name, value in message.items()} | copied
        try:
            yield number, msgspec.json.encode(message), None
        except UnicodeEncodeError:
            yield number, json.dumps(message).encode(), _MISENCODED


def _messages(value: Any) -> list[Any]:
    """A value as messages: a bare string is a text, and {"data": [...]} is its list."""
    if isinstance(value, str):
        return [{"text": value}]
    if isinstance(value, dict) and not columns.named(value, "text"):
        lists = [v for v in value.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        if len(lists) == 1:
            return lists[0]
    return [value]


def _more(texts: Iterator[str], size: int) -> str:
    """Read on by more than `size` characters, so that a long value is parsed only a few times."""
    more = ""
    while len(more) <= size and (text := next(texts, "")):
        more += text
    return more


def _values(stream: Stream) -> Iterator[Any]:
    """The values in an array, or one after another, holding little more than one at a time."""
    decode = json.JSONDecoder().raw_decode
    texts = codecs.iterdecode(stream.blocks(), "utf-8", "surrogateescape")
    text = ""
    at = lines_before = depth = 0
    while True:
        between = _BETWEEN_VALUES.match(text, at)
        assert between
        depth += between[0].count("[") - between[0].count("]")
        at = between.end()
        try:
            value, at = decode(text, at)
        except (ValueError, RecursionError) as error:
            too_long = len(text) - at > MAX_RECORD_BYTES
            if too_long or not (more := _more(texts, len(text) - at)):
                if at == len(text) and not depth:
                    return
                line = lines_before + getattr(error, "lineno", 1)
                reason = getattr(error, "msg", "too deep or too large a value")
                raise InputError(
                    f"{stream.name}, line {line}: not valid JSON ({reason})"
                    + (f", or a value is {TOO_LONG.words}" if too_long else "")
                    + "; mend it, or save it as JSON Lines"
                ) from None
            lines_before += text.count("\n", 0, at)
            text = text[at:] + more
            at = 0
        else:
            yield value
