"""The rows of `predict`'s table: the input's own columns, and then the verdict."""

import heapq
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any, cast

import orjson

from stream_nb.local.job import Deliver
from stream_nb.local.tables.writer import table_writer
from stream_nb.messages import Records, text_of
from stream_nb.runtime import Outcome
from stream_nb.sources import Source
from stream_nb.sources.objects import parse_object
from stream_nb.sources.rows import Rows
from stream_nb.text import ParsedMail


@contextmanager
def prediction_table(
    path: Path, source: Source, top: int, *, marks_unsure: bool, explains: bool
) -> Iterator[Deliver]:
    """Yield a function that adds a row for each record, with the `top` likeliest classes.

    A record that could not be used keeps its row, with no verdict.
    """
    added = ranked_columns(top)
    added += ["unsure"] if marks_unsure else []
    added += ["explanation"] if explains else []
    with table_writer(path, added, source) as add:
        yield lambda records, outcome: add(predicted_rows(source, records, outcome, top, added))


def ranked_columns(top: int) -> list[str]:
    """The names of the columns for the `top` likeliest classes and their probabilities."""
    first = ["predicted", "probability"][: 2 * top]
    return first + [f"{name}_{rank}" for rank in range(2, top + 1) for name in first]


def predicted_rows(
    source: Source, records: Records, outcome: Outcome, top: int, added: list[str]
) -> list[dict[str, Any]]:
    """Each record's own columns, and then the `added` ones. Those that no answer fills are None."""
    verdicts = dict(zip(outcome.answered.tolist(), _verdicts(outcome, top), strict=True))
    rows = _originals(source, records, outcome)
    for i, row in enumerate(rows):
        verdict = verdicts.get(i, {})
        for name in added:
            if name in row:  # The input may be an earlier output.
                _set_aside(row, name)
        row |= {name: verdict.get(name) for name in added}
    return rows


def _set_aside(row: dict[str, Any], name: str) -> None:
    """Give a column the prefix `input_`, and likewise any that has that name already."""
    moving = row.pop(name)
    while (name := f"input_{name}") in row:
        row[name], moving = moving, row[name]
    row[name] = moving


def _originals(source: Source, records: Records, outcome: Outcome) -> list[dict[str, Any]]:
    if isinstance(records.values, Rows):
        return records.values.originals()
    values = [value or b"" for value in records.values]
    if source.settings.format == "json":
        return [_object(value, source.renamed) for value in values]
    if source.settings.format == "text":
        rows: list[dict[str, Any]] = [{"text": value.decode(errors="replace")} for value in values]
    else:
        rows = [{"id": id_, "from": "", "subject": ""} for id_ in outcome.messages.ids]
        for i, content in zip(outcome.answered.tolist(), outcome.contents, strict=True):
            rows[i] |= _mail_columns(content)
    for row, label in zip(rows, records.labels or (), strict=False):
        row["label"] = label
    return rows


def _mail_columns(content: Any) -> dict[str, str]:
    """What a person would know a mail by."""
    mail = cast(ParsedMail, text_of(content))
    return {name: mail.fields.get(name, "") for name in ("from", "subject")}


def _object(value: bytes, renamed: dict[str, str]) -> dict[str, Any]:
    return {renamed.get(name, name): field for name, field in parse_object(value).items()}


def _verdicts(outcome: Outcome, top: int) -> Iterator[dict[str, Any]]:
    """The added cells of each answer. The verdict comes first, even if a loss made it so."""
    columns = ranked_columns(top)
    for answer in map(orjson.loads, outcome.answers):
        verdict = answer["label"]
        proba = answer["proba"]
        ranked = []
        if verdict is not None:
            ranked.append((verdict, proba.pop(verdict)))
            ranked += heapq.nlargest(top - 1, proba.items(), key=itemgetter(1))
        row = dict(zip(columns, chain.from_iterable(ranked), strict=False))
        row["unsure"] = answer["unsure"]
        if "explanation" in answer:
            words = answer["explanation"]["words"]
            row["explanation"] = ", ".join(f"{word} {odds:+.2f}" for word, odds in words.items())
        yield row
