"""The unsure messages that wait for a moderator. They are in memory only, and cut short."""

import secrets
import threading
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import msgspec
import numpy as np

from stream_nb.http.guard import Refusal
from stream_nb.http.intake import fields_of
from stream_nb.http.shown import Shown
from stream_nb.jit.types import Indices
from stream_nb.labels.bodies import fingerprint_of
from stream_nb.labels.keys import id_keys
from stream_nb.messages import Content, Document, text_of
from stream_nb.models.counting.tuning import FAMILIAR
from stream_nb.runtime import Outcome
from stream_nb.text import near_copies

CLOSE = "close"
UNFAMILIAR = "unfamiliar"
KEPT = 100
"""The newest rows of each of those two kinds, so that a flood of one leaves the other alone."""
KEPT_AFTER_LISTING = 500
"""The rows that were listed last. Someone may still be looking at one, or undo its label."""
KEPT_CHARACTERS = 32_000
LISTED = 20
LIKELY_CLASSES = 3
READ_IN_A_BURST = 1000
"""So many unsure messages are read at once. Of a longer flood, the list takes a sample."""

_READ_A_SECOND = 100
_LEAST_READ_OF_A_BATCH = 2
_SHOWN_FIELDS = 8
_SHOWN_OF_A_FIELD = 80


@dataclass
class Row:
    """One unsure message. Its `name` never stands for another message, as its id may come to."""

    name: str
    key: int
    """What the label store knows it by."""
    message: Shown
    content: Content
    excerpt: str
    sketch: near_copies.Sketch
    kind: str
    verdict: str | None
    likely: list[tuple[str, float]]
    copies: int = 0
    """The unsure near-copies that have come since. They have no rows of their own."""
    label: str | None = None
    """The label that it was given on this dashboard."""
    has_other_label: bool = False
    labels_under_way: int = 0
    """This dashboard's own labels that the stream has yet to report, as it reports all others."""

    @property
    def is_open(self) -> bool:
        """Whether it still needs a label."""
        return self.label is None and not self.has_other_label


class UnsureQueue:
    """The latest unsure messages that have no label. Any thread may use it.

    A late label goes to the newest message with its id. So a row is dropped as soon as another
    message takes its id. Its label names its fingerprint, in case the stream has yet to read that.
    """

    def __init__(self, window_days: float) -> None:
        self._window_seconds = window_days * 86_400
        self._lock = threading.RLock()
        self._newest: OrderedDict[int, Row] = OrderedDict()
        self._listed: OrderedDict[int, Row] = OrderedDict()
        self._dropped: OrderedDict[str, str] = OrderedDict()
        """Why each of the rows that were listed last is gone, by its name."""
        self._prefix = f"{secrets.token_hex(3)}-"
        self._numbers = count()
        self._allowance = float(READ_IN_A_BURST)
        self._read_at = time.monotonic()
        self._sampled_at = 0.0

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
            self._drop(self._among(taken.ravel()), "a newer message has taken its id")
            labelled = outcome.labelled.tolist()
            for key in self._among(outcome.labelled):
                _note_labels(self._newest.get(key) or self._listed[key], labelled.count(key))
            sample = self._sample(candidates)
            for answer in sample[~np.isin(outcome.keys[sample], outcome.labelled)].tolist():
                if outcome.keys[answer] not in taken[answer + 1 :]:
                    self._add(outcome, answer)
            if len(sample) < len(candidates):
                self._sampled_at = time.time()

    def counts(self) -> dict[str, int]:
        """How many rows of each kind need a label."""
        with self._lock:
            kinds = Counter(row.kind for row in self._newest.values() if row.is_open)
        return {kind: kinds[kind] for kind in (CLOSE, UNFAMILIAR)}

    def rows(self, held: Iterable[str], kind: str | None) -> list[dict[str, Any]]:
        """List the `held` rows that still need a label, and then the newest others of a `kind`."""
        self.expire()
        with self._lock:
            holding = filter(None, map(self._named, held))
            newest = (row for row in reversed(self._newest.values()) if kind in (None, row.kind))
            candidates = {row.key: row for row in [*holding, *newest]}
            rows = list(islice((row for row in candidates.values() if row.is_open), LISTED))
            for row in rows:
                _put_last(self._listed, row.key, row)
            return [self._as_json(row) for row in rows]

    def why_gone(self, name: str) -> str | None:
        """Say why a row that was listed takes no label now, or None if it does."""
        with self._lock:
            if not name.startswith(self._prefix):
                return "the server has restarted since, and its list has begun again"
            if not (row := self._named(name)):
                return self._dropped.get(name, "newer messages have pushed it off the list")
            if row.label is not None:
                return f"someone has labelled it {row.label} on this dashboard"
            return "it has been labelled elsewhere" if row.has_other_label else None

    def listed(self, name: str) -> Row:
        """Return a row that was listed, or refuse if it has been dropped or labelled elsewhere."""
        self.expire()
        with self._lock:
            row = self._named(name)
            if not row or (row.has_other_label and row.label is None):
                raise Refusal(409, f"that message is no longer on the list: {self.why_gone(name)}")
            return row

    @contextmanager
    def labelling(self, message: Shown, label: str | None) -> Iterator[None]:
        """Note the label that the block gives a message, if that has a row and nothing raises."""
        with self._lock:
            found = self._where(lambda row: row.message.identity == message.identity)
            for row in found.values():
                row.labels_under_way += 1
        try:
            yield
        except BaseException:
            with self._lock:
                for row in found.values():
                    row.labels_under_way = max(row.labels_under_way - 1, 0)
            raise
        for row in found.values():
            row.label = label
            row.has_other_label = False

    def expire(self) -> None:
        """Forget the messages that are older than the window."""
        horizon = time.time() - self._window_seconds
        with self._lock:
            self._drop(self._where(lambda r: r.message.time < horizon), "it has left the window")

    def erase(self, keys: Indices) -> None:
        """Forget the messages with these keys."""
        with self._lock:
            self._drop(self._among(keys), "it has been erased")

    def keep_only(self, partitions: Collection[int]) -> None:
        """Forget the messages of all other partitions: nothing would say what becomes of them."""
        with self._lock:
            others = self._where(lambda row: row.message.partition not in partitions)
            self._drop(others, "its partition has been given to another worker")

    def _named(self, name: str) -> Row | None:
        return next((row for row in reversed(self._listed.values()) if row.name == name), None)

    def _where(self, is_wanted: Callable[[Row], bool]) -> dict[int, Row]:
        return {key: row for key, row in (self._newest | self._listed).items() if is_wanted(row)}

    def _among(self, keys: Indices) -> set[int]:
        """Those of some keys that have a row."""
        return {*self._newest, *self._listed}.intersection(keys.tolist())

    def _drop(self, keys: Iterable[int], reason: str) -> None:
        for key in keys:
            self._newest.pop(key, None)
            if row := self._listed.pop(key, None):
                _put_last(self._dropped, row.name, reason)

    def _sample(self, candidates: Indices) -> Indices:
        """Return as many of the last candidates as can be read without slowing the stream."""
        now = time.monotonic()
        allowance = min(self._allowance + (now - self._read_at) * _READ_A_SECOND, READ_IN_A_BURST)
        sample = candidates[-max(int(allowance), _LEAST_READ_OF_A_BATCH) :]
        self._allowance = max(allowance - len(sample), 0)
        self._read_at = now
        return sample

    def _add(self, outcome: Outcome, answer: int) -> None:
        """Give a message a row, or count it with the open row of which it is a near-copy."""
        excerpt = near_copies.excerpt(text_of(outcome.contents[answer]))
        sketch = near_copies.sketch(excerpt)
        rows = [row for row in self._newest.values() if row.is_open]
        nearest = near_copies.nearest(sketch, [row.sketch for row in rows])
        if nearest is not None:
            rows[nearest].copies += 1
            self._newest.move_to_end(rows[nearest].key)
            return
        index = outcome.answered[answer]
        content = outcome.messages.texts[index]
        tenant = content.tenant if isinstance(content, Document) else None
        id = outcome.messages.ids[index]
        row = Row(
            name=f"{self._prefix}{next(self._numbers)}",
            key=outcome.keys.item(answer),
            message=Shown(id, tenant, outcome.partition, fingerprint_of(content), time.time()),
            content=_cut_short(content),
            excerpt=excerpt,
            sketch=sketch,
            kind=_kind_of(outcome.answers[answer]),
            verdict=outcome.verdicts[answer],
            likely=_likeliest(outcome, answer),
        )
        self._newest[row.key] = row
        of_its_kind = [key for key, other in self._newest.items() if other.kind == row.kind]
        if len(of_its_kind) > KEPT:
            del self._newest[of_its_kind[0]]

    def _as_json(self, row: Row) -> dict[str, Any]:
        fields = row.content.fields if isinstance(row.content, Document) else ()
        return {
            "row": row.name,
            "message": row.message.encode(),
            "time": row.message.time,
            "id": str(row.message.id),
            "tenant": row.message.tenant,
            "fields": [(name, str(v)[:_SHOWN_OF_A_FIELD]) for name, v in fields[:_SHOWN_FIELDS]],
            "text": row.excerpt,
            "kind": row.kind,
            "copies": row.copies,
            "sampled": self._sampled_at >= row.message.time,
            "verdict": row.verdict,
            "likely": row.likely,
        }


def _keys_taken(outcome: Outcome) -> Indices:
    """Return, for each answer, the keys that now lead to its message.

    A label that names no tenant finds a tenant's message too, by the key of its id alone.
    """
    if outcome.messages.tenants is None:
        return outcome.keys[:, None]
    return np.column_stack([outcome.keys, id_keys(outcome.messages.ids)[outcome.answered]])


def _note_labels(row: Row, labels: int) -> None:
    """The stream has taken so many labels for a row's message."""
    row.has_other_label |= labels > row.labels_under_way
    row.labels_under_way = max(row.labels_under_way - labels, 0)


def _put_last(latest: OrderedDict[Any, Any], key: int | str, value: object) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > KEPT_AFTER_LISTING:
        latest.popitem(last=False)


def _kind_of(answer: bytes) -> str:
    """To a model that does not measure familiarity, every unsure text is a close call."""
    familiarity = fields_of(answer).get("familiarity")
    return UNFAMILIAR if familiarity and float(bytes(familiarity)) < FAMILIAR else CLOSE


def _likeliest(outcome: Outcome, answer: int) -> list[tuple[str, float]]:
    first, classes, proba = next(s for s in reversed(outcome.scores) if s.first <= answer)
    chances = proba[answer - first]
    columns = np.argsort(-chances, kind="stable")[:LIKELY_CLASSES].tolist()
    return [(str(classes[column]), chances.item(column)) for column in columns]


def _cut_short(content: Content) -> Content:
    if isinstance(content, Document):
        return msgspec.structs.replace(content, text=content.text[:KEPT_CHARACTERS])
    return content[:KEPT_CHARACTERS]
