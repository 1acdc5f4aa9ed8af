"""Cleaning a batch's fields a column at a time, and value by value only where one is amiss."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import msgspec
import orjson

from stream_nb.errors import InputError, Reason
from stream_nb.messages import Document, Problems
from stream_nb.serde import values
from stream_nb.serde.deserializer import Columns
from stream_nb.serde.paths import ABSENT, Absent

MAX_COPIED_BYTES = 64 << 10

_MISSING = {type(None), Absent}


def convert(clean: Callable[[Any], Any], column: Sequence[Any], problems: Problems) -> list[Any]:
    """Apply a function to each value that is there. One that it refuses becomes None."""
    cleaned = []
    for index, value in enumerate(column):
        try:
            cleaned.append(None if value is None or value is ABSENT else clean(value))
        except InputError as error:
            problems.setdefault(index, error.problem)
            cleaned.append(None)
    return cleaned


def first_present(preferred: Sequence[Any], others: Sequence[Any] | None) -> list[Any]:
    """Fill the gaps in one column from another."""
    if others is None:
        return list(preferred)
    return [
        other if (value is None or value is ABSENT) and other is not None else value
        for value, other in zip(preferred, others, strict=True)
    ]


def names(clean: Callable[[Any], Any], column: list[Any], problems: Problems) -> list[Any]:
    """Clean ids or tenants."""
    types = set(map(type, column))
    if types <= _MISSING:
        return [None] * len(column)
    if types == {str} and all(column) and max(map(len, column)) <= values.MAX_ID_LENGTH:
        return column
    return convert(clean, column, problems)


def with_sources(ids: Sequence[Any], sources: Sequence[Any], problems: Problems) -> list[Any]:
    """Put each record's source before its id, with a space between. Either may be missing.

    An id that starts with its source is left alone, so an answer's id can be sent back as it is.
    """
    own_ids = names(values.clean_id, list(ids), problems)
    own_sources = names(partial(values.clean_id, what="a source"), list(sources), problems)
    joined = []
    for id, source in zip(own_ids, own_sources, strict=True):
        if id is None or source is None:
            joined.append(id)
        else:
            prefix = str(source).replace(" ", "%20") + " "
            joined.append(prefix + str(id).removeprefix(prefix))
    return joined


def labels(column: list[Any], problems: Problems) -> list[str | None]:
    """Clean each distinct label once, unless some are equal across types, as 1 and true are."""
    if set(map(type, column)) <= {str, int, bytes, *_MISSING}:
        distinct = list(set(column))
        refused = Problems()
        cleaned = convert(values.clean_label, distinct, refused)
        if not refused:
            meanings = dict(zip(distinct, cleaned, strict=True))
            return list(column if cleaned == distinct else map(meanings.__getitem__, column))
    return convert(values.clean_label, column, problems)


def texts(
    columns: Columns, fields: tuple[str, ...], problems: Problems, *, is_mail: bool
) -> list[Any]:
    """Clean the text fields, and join them by line breaks. A record with none gets None."""
    keeps_bytes = is_mail and len(fields) == 1
    fit = {str, bytes} if keeps_bytes else {str}
    parts = []
    for name in fields:
        column = columns[name]
        types = set(map(type, column))
        if types <= fit:
            parts.append(list(column))
        elif types <= fit | _MISSING:
            parts.append([None if text is ABSENT else text for text in column])
        else:
            clean = partial(values.clean_text, name, is_mail=keeps_bytes)
            parts.append(convert(clean, column, problems))
    if len(parts) == 1:
        return parts[0]
    present = ([text for text in row if text is not None] for row in zip(*parts, strict=True))
    return ["\n".join(row) if row else None for row in present]


def rows(name: str, column: list[Any], problems: Problems) -> list[Any]:
    """Check the field that holds the row of a tabular model."""

    def clean(row: object) -> object:
        if type(row) is not dict:
            raise InputError(f"{name} must be an object, not {values.describe(row)}")
        return row

    return convert(clean, column, problems)


def documents(
    cleaned_texts: list[Any],
    columns: Columns,
    feature_fields: tuple[str, ...],
    tenants: list[str | None] | None,
    embedding_field: str | None,
    problems: Problems,
) -> list[Any]:
    """Put each text in a Document, with its feature fields, its tenant and its vector's signs."""
    fields: Any = repeat(())
    for name in feature_fields:
        column = columns[name]
        if set(map(type, column)) <= {str, bool}:
            pairs: Any = zip(zip(repeat(name), column), strict=True)
        else:
            cleaned = convert(partial(values.clean_feature, name), column, problems)
            pairs = [pair or () for pair in cleaned]
        fields = map(tuple.__add__, fields, pairs)
    signs: Any = repeat(b"")
    if embedding_field:
        with_texts = zip(cleaned_texts, columns[embedding_field], strict=True)
        vectors = [ABSENT if text is None else vector for text, vector in with_texts]
        cleaned = convert(partial(values.clean_vector, embedding_field), vectors, problems)
        signs = [each or b"" for each in cleaned]
    made = list(map(Document, cleaned_texts, fields, tenants or repeat(None), signs))
    if all(cleaned_texts):
        return made
    return [None if document.text is None else document for document in made]


def copies(
    columns: Columns, fields: tuple[str, ...], answered: list[Any], problems: Problems
) -> list[orjson.Fragment | None]:
    """Write the fields to copy as JSON, for each record whose item in `answered` is not None."""

    def encode(row: tuple[Any, ...]) -> orjson.Fragment:
        present = (None if value is ABSENT else value for value in row)
        try:
            encoded = msgspec.json.encode(dict(zip(fields, present, strict=True)))
        except RecursionError:
            raise InputError("a field to copy is nested too deep") from None
        if len(encoded) > MAX_COPIED_BYTES:
            words = f"the fields to copy are over the limit of {MAX_COPIED_BYTES} bytes"
            raise InputError(words, Reason.TOO_LARGE)
        return orjson.Fragment(encoded)

    by_record = zip(*(columns[name] for name in fields), strict=True)
    wanted = [None if text is None else row for text, row in zip(answered, by_record, strict=True)]
    return convert(encode, wanted, problems)
