"""From a Python program's objects to records and positions, and from outcomes to its results."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import orjson

from stream_nb.errors import InputError, Problem, Reason
from stream_nb.local import receipts
from stream_nb.messages import Problems, Records
from stream_nb.runtime import Outcome
from stream_nb.serde import paths
from stream_nb.serde.decoder import Decoder

Record = Mapping[str, Any] | bytes | bytearray | memoryview | str
Result = dict[str, Any]


def as_list(batch: Iterable[Record]) -> list[Record]:
    """A batch's records. One record by itself is refused, since it could be iterated over too."""
    if isinstance(batch, Mapping | bytes | bytearray | memoryview | str):
        raise InputError("a batch is a list of records: put a single one in a list")
    return list(batch)


def as_records(batch: list[Record], decoder: Decoder) -> Records:
    """Write each record as the bytes that a file would have. One that cannot be gets a problem."""
    values = []
    problems = Problems()
    for record in batch:
        try:
            values.append(record if type(record) is bytes else _as_bytes(record, decoder))
        except (TypeError, ValueError) as error:
            words = f"the record cannot be read: {error.__cause__ or error}"
            problems[len(values)] = Problem(Reason.MALFORMED, words)
            values.append(b"")
    return Records(values, range(len(values)), problems=problems)


def position_as_json(position: object) -> str:
    """Write a position down, or refuse one that would not come back equal."""
    try:
        written = json.dumps(position, allow_nan=False, sort_keys=True)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"the position is not a JSON value: {error}") from None
    if json.loads(written) != position:
        raise InputError(
            "the position would not come back as it is: use lists, and dicts with strings as keys"
        )
    return written


def results(records: Records, outcome: Outcome) -> list[Result]:
    """Give each record its answer, or its id and what became of it, or its error."""
    messages = outcome.messages
    found: list[Result] = outcome.answers
    for index in outcome.autolearned.nonzero()[0].tolist():
        found[index]["autolearned"] = True
    if len(found) < len(messages.ids):
        answers = dict(zip(outcome.answered.tolist(), found, strict=True))
        found = [answers.get(index) or {"id": id} for index, id in enumerate(messages.ids)]
    for result, status in zip(found, receipts.statuses(outcome), strict=True):
        result["status"] = status
    for index, problem in receipts.problems(records, outcome).items():
        found[index] = {"error": problem.words, "reason": problem.reason.value}
    return found


def _as_bytes(record: Record, decoder: Decoder) -> bytes:
    if type(record) is dict or isinstance(record, Mapping):
        if decoder.deserializer.is_raw:
            raise TypeError("a stream of plain text or mail takes bytes, not a dict")
        try:
            return orjson.dumps(record, _plain, orjson.OPT_SERIALIZE_NUMPY)
        except TypeError:  # A field that no setting names may hold anything.
            keys = paths.top_level_keys(decoder.field_names)
            named = {key: record[key] for key in keys if key in record}
            if not named:
                raise
            return orjson.dumps(named, _plain, orjson.OPT_SERIALIZE_NUMPY)
    if isinstance(record, str):
        return record.encode()
    if isinstance(record, bytes | bytearray | memoryview):
        return bytes(record)
    raise TypeError(f"it must be a dict or bytes, not {type(record).__name__}")


def _plain(value: object) -> object:
    """What JSON can hold of a value that orjson does not know. Bytes are text, as in Avro."""
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, np.ndarray):  # orjson takes none that is strided.
        return value.tolist()
    raise TypeError(f"JSON cannot hold {type(value).__name__}")
