"""The unsure messages that wait for a moderator. They are in memory only, and cut short."""

import secrets
import threading
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import msgspec
import numpy as np

from stream_nb.http.guard import Refusal
from stream_nb.jit.types import Indices
from stream_nb.labels.bodies import fingerprint_of
from stream_nb.labels.keys import id_keys
from stream_nb.messages import Content, Document, text_of
from stream_nb.runtime import Outcome
from stream_nb.text.recipes import BODY, ParsedMail

KEPT = 100
"""The newest rows, which wait to be listed."""
KEPT_AFTER_LISTING = 500
"""The rows that were listed last. Someone may still be looking at one, or undo its label."""
KEPT_CHARACTERS = 32_000
LISTED = 20
SHOWN_CHARACTERS = 1000
LIKELY_CLASSES = 3

_SHOWN_FIELDS = 8
_SHOWN_OF_A_FIELD = 80
_TAKEN_FROM_A_FLOOD = 2
_GONE = "that message is no longer on the list, or a newer one has taken its id"


@dataclass
class Row:
    """One unsure message. Its `name` never stands for another message, as its id may come to."""

    name: str
    key: int
    """What the label store knows it by."""
    partition: int
    time: float
    id: str | int
    content: Content
    fingerprint: int
    """The fingerprint of the whole message, of which `content` may be only the start."""
    shown: str
    verdict: str | None
    likely: list[tuple[str, float]]
    is_labelled: bool = False

    @property
    def tenant(self) -> str | None:
        return self.content.tenant if isinstance(self.content, Document) else None

    def as_json(self) -> dict[str, Any]:
        """Return what the dashboard shows of it."""
        fields = self.content.fields if isinstance(self.content, Document) else ()
        return {
            "row": self.name,
            "time": self.time,
            "id": str(self.id),
            "tenant": self.tenant,
            "fields": [(name, str(v)[:_SHOWN_OF_A_FIELD]) for name, v in fields[:_SHOWN_FIELDS]],
            "text": self.shown,
            "verdict": self.verdict,
            "likely": self.likely,
        }


class UnsureQueue:
    """The latest unsure messages that have no label. Any thread may use it.

    A late label goes to the newest message with its id. So a row is dropped as soon as another
    message takes its id. Its label names its fingerprint, in case the stream has yet to read that.
    """

    def __init__(self, window_days: float) -> None:
        self._window_seconds = window_days * 86_400
        self._lock = threading.Lock()
        self._newest: OrderedDict[int, Row] = OrderedDict()
        self._listed: OrderedDict[int, Row] = OrderedDict()
        self._names = map(f"{secrets.token_hex(3)}-{{}}".format, count())

    def __len__(self) -> int:
        with self._lock:
            return sum(not row.is_labelled for row in self._newest.values())

    def update(self, outcome: Outcome, unlabelled: Indices) -> None:
        """Follow a batch: drop the rows that it replaced, and add its own unsure messages.

        `unlabelled` says which of its answers were to messages that came without a label.
        """
        if not self._window_seconds:
            return
        candidates = unlabelled[outcome.unsure[unlabelled]]
        with self._lock:
            if not (self._newest or self._listed or len(candidates)):
                return
            taken = _keys_taken(outcome)
            for rows in filter(None, (self._newest, self._listed)):
                for key in rows.keys() & taken.ravel().tolist():
                    del rows[key]
            for answer in candidates[-self._room() :].tolist():
                if outcome.keys[answer] not in taken[answer + 1 :]:
                    self._add(outcome, answer)
            for rows in (self._newest, self._listed):
                for key in rows.keys() & outcome.labelled.tolist():
                    rows[key].is_labelled = True

    def rows(self, held: Iterable[str] = ()) -> list[Row]:
        """List the `held` rows that still need a label, and then the newest others."""
        self.expire()
        with self._lock:
            listed = {row.name: row for row in self._listed.values()}
            holding = [listed[name] for name in held if name in listed]
            candidates = {row.key: row for row in [*holding, *reversed(self._newest.values())]}
            rows = list(islice((r for r in candidates.values() if not r.is_labelled), LISTED))
            for row in rows:
                _put_last(self._listed, row, KEPT_AFTER_LISTING)
        return rows

    def listed(self, name: str) -> Row:
        """Return a row that was listed, or refuse if its id may no longer name its message."""
        self.expire()
        with self._lock:
            for row in reversed(self._listed.values()):
                if row.name == name:
                    return row
        raise Refusal(409, _GONE)

    def expire(self) -> None:
        """Forget the messages that are older than the window."""
        horizon = time.time() - self._window_seconds
        with self._lock:
            for rows in (self._newest, self._listed):
                for key in [key for key, row in rows.items() if row.time < horizon]:
                    del rows[key]

    def drop(self, keys: Indices) -> None:
        """Forget the messages with these keys."""
        with self._lock:
            for rows in (self._newest, self._listed):
                for key in rows.keys() & keys.tolist():
                    del rows[key]

    def _room(self) -> int:
        """How many rows a batch may add. Nobody reads a hundred a second, so then few will do."""
        is_full = len(self._newest) == KEPT
        is_flood = is_full and next(iter(self._newest.values())).time > time.time() - 1
        return _TAKEN_FROM_A_FLOOD if is_flood else KEPT

    def _add(self, outcome: Outcome, answer: int) -> None:
        index = outcome.answered[answer]
        first, classes, proba = next(s for s in reversed(outcome.scores) if s.first <= answer)
        chances = proba[answer - first]
        likeliest = np.argsort(-chances, kind="stable")[:LIKELY_CLASSES].tolist()
        row = Row(
            name=next(self._names),
            key=outcome.keys.item(answer),
            partition=outcome.partition,
            time=time.time(),
            id=outcome.messages.ids[index],
            content=_cut_short(outcome.messages.texts[index]),
            fingerprint=fingerprint_of(outcome.messages.texts[index]),
            shown=_shown(text_of(outcome.contents[answer])),
            verdict=outcome.verdicts[answer],
            likely=[(str(classes[column]), chances.item(column)) for column in likeliest],
        )
        _put_last(self._newest, row, KEPT)


def _keys_taken(outcome: Outcome) -> Indices:
    """Return, for each answer, the keys that now lead to its message.

    A label that names no tenant finds a tenant's message too, by the key of its id alone.
    """
    if outcome.messages.tenants is None:
        return outcome.keys[:, None]
    return np.column_stack([outcome.keys, id_keys(outcome.messages.ids)[outcome.answered]])


def _put_last(rows: OrderedDict[int, Row], row: Row, most: int) -> None:
    rows[row.key] = row
    rows.move_to_end(row.key)
    if len(rows) > most:
        rows.popitem(last=False)


def _shown(text: object) -> str:
    """Return the start of a text or, of a mail, the sender, the subject and the body."""
    if not isinstance(text, ParsedMail):
        return str(text)[:SHOWN_CHARACTERS]
    fields = text.fields
    headers = [f"{name.title()}: {fields[name]}" for name in ("from", "subject") if name in fields]
    body = " ".join(fields[BODY].split(maxsplit=SHOWN_CHARACTERS)[:SHOWN_CHARACTERS])
    return "\n".join([*headers, body])[:SHOWN_CHARACTERS]


def _cut_short(content: Content) -> Content:
    if isinstance(content, Document):
        return msgspec.structs.replace(content, text=content.text[:KEPT_CHARACTERS])
    return content[:KEPT_CHARACTERS]
