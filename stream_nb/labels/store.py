"""One partition's recent messages, their labels, and the labels that still wait for a message."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from stream_nb.errors import DamagedError
from stream_nb.jit.types import Indices
from stream_nb.labels import blocks
from stream_nb.labels.blocks import LABEL, RAW_MAIL, SETTLED, WAITING, Bodies, Entry
from stream_nb.labels.log import Log
from stream_nb.messages import Rejection
from stream_nb.models.counting.arrays import GRAIN
from stream_nb.serde.decoder import MAX_LABEL_BYTES
from stream_nb.settings import StateSettings
from stream_nb.state.packet import NONSENSE, Bytes

MAX_WAITING = 1_000_000
NEVER = -(2**62)
UNMATCHED = "the label expired: no message with its id came within the window"

_Int64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class LateLabel(msgspec.Struct, array_like=True, gc=False):
    """A label for the message whose id has the hash `key`, and the record that brought it."""

    key: _Int64
    label: Annotated[str, msgspec.Meta(max_length=MAX_LABEL_BYTES)] | None
    timestamp: _Int64
    partition: int
    offset: int
    value: bytes
    origin: str

    def rejection(self, reason: str) -> Rejection:
        return Rejection(self.origin + reason, self.partition, self.offset, self.value)


_decode_label = msgspec.msgpack.Decoder(LateLabel).decode


@dataclass(slots=True)
class LabelState:
    """Where one id stands: it has a message, or a waiting label, or neither."""

    text: str | bytes | None = None
    timestamp: int = NEVER
    said: int = 0
    label: str | None = None
    labelled_at: int = NEVER
    weight: float = 0.0
    waiting: LateLabel | None = None
    message: int = -1
    """The text's place in the batch being planned, if it has one."""
    step: int = -1
    """The step of that batch that learned it, whose weight is not known yet."""

    def note(self, key: int) -> Entry:
        if self.waiting:
            body = msgspec.msgpack.encode(self.waiting)
            return Entry(key, WAITING, self.waiting.timestamp, None, 0.0, 0, body)
        kind = SETTLED if self.text is None else LABEL
        return Entry(key, kind, self.labelled_at, self.label, self.weight, 0, b"")


class _Wait(NamedTuple):
    timestamp: int
    since: int  # By this machine's clock.
    place: int


class LabelStore:
    def __init__(self, folder: Path, end: int, settings: StateSettings, shares: int = 1) -> None:
        """Open a ledger at a position. It has one of `shares` equal shares of the window's room."""
        self._folder, self.window = folder, int(settings.window_days * 86_400_000)
        self._log = Log(folder, end, self.window, int(settings.window_gb * 1e9 / shares))
        self.clock = 0
        """The latest timestamp of a message here."""
        self._unsent: list[bytes] = []
        self._erasable = 0
        self._waits: dict[int, _Wait] = {}
        self.recall_waits()

    @property
    def end(self) -> int:
        return self._log.end

    @property
    def waiting(self) -> int:
        return len(self._waits)

    @property
    def has_expired_blocks(self) -> bool:
        """Whether `erase` has something to delete."""
        return self._log.start < 8 * self._erasable

    def is_whole(self) -> bool:
        """Whether the disk has an unbroken log up to `end`."""
        return self._log.is_whole()

    def find(self, keys: Indices) -> Indices:
        return self._log.find(keys)

    def case(self, message_place: int, note_place: int) -> LabelState:
        try:
            note = self._log.read(note_place) if note_place > message_place else None
            if note and note.kind == WAITING:
                return LabelState(waiting=_decode_label(note.body))
            if message_place < 0 or (note and note.kind == SETTLED):
                return LabelState()
            message = self._log.read(message_place)
            text = message.body if message.kind == RAW_MAIL else message.body.decode()
        except NONSENSE as error:
            raise self._damaged() from error
        latest = note or message
        labelled_at = latest.timestamp if note or message.label else NEVER
        return LabelState(
            text, message.timestamp, message.said, latest.label, labelled_at, latest.weight
        )

    def write(self, bodies: Bodies, labels: list[str | None], notes: Sequence[Entry]) -> None:
        """Append messages, as `blocks.pack` takes them, and then notes."""
        if not len(bodies.entries) and not notes:
            return
        first_note, now = self.end // 8 + 2 + 4 * len(bodies.entries), now_ms()
        if notes:
            keys, kinds, timestamps, named, weights, _, data = zip(*notes, strict=True)
            places = {label: len(labels) + i for i, label in enumerate(dict.fromkeys(named))}
            noted = blocks.bodies_of(list(data))
            noted.entries["key"], noted.entries["timestamp"] = keys, timestamps
            noted.entries["kind"], noted.entries["weight"] = kinds, np.array(weights) * GRAIN
            noted.entries["label_at"] = list(map(places.__getitem__, named))
            bodies, labels = bodies.followed_by(noted), [*labels, *places]
        block = blocks.pack(bodies, labels, now)
        self._log.append(block)
        self._unsent.append(block)
        for i, note in enumerate(notes):
            self._waits.pop(note.key, None)
            if note.kind == WAITING:
                self._waits[note.key] = _Wait(note.timestamp, now, first_note + 4 * i)

    def take_blocks(self) -> list[bytes]:
        """What was written since the last call. It ends at `end`."""
        taken, self._unsent = self._unsent, []
        return taken

    def restore(self, data: Bytes, end: int) -> None:
        """Append blocks that another copy wrote. Call `recall_waits` after the last."""
        if end - len(data) >= self.end:
            self._log.end = end - len(data)
            self._log.append(data)

    def skip_to(self, end: int) -> None:
        self._log.end = max(self.end, end)

    def recall_waits(self) -> None:
        now, self._waits = now_ms(), {}
        for keys, timestamps, places in self._log.waiting():
            newest = self.find(keys).max(axis=1) == places
            columns = (column[newest].tolist() for column in (keys, timestamps, places))
            for key, timestamp, place in zip(*columns, strict=True):
                self._waits[key] = _Wait(timestamp, now, place)

    def questions(self, *, since: int = 0) -> Indices:
        """(key, timestamp) of the waiting labels from a position on, to ask other partitions."""
        asked = []
        for key, wait in reversed(self._waits.items()):
            if 8 * wait.place < since:
                break
            asked.append((key, wait.timestamp))
        return np.array(asked, np.int64).reshape(-1, 2)

    def claims(self, questions: Indices) -> Indices:
        """(key, timestamp) of the messages here that those labels name."""
        places, claimed = self.find(np.ascontiguousarray(questions[:, 0])), []
        hits = places[:, 0] >= 0
        for (key, asked_at), found in zip(
            questions[hits].tolist(), places[hits].tolist(), strict=True
        ):
            case = self.case(*found)
            if case.text is not None and abs(asked_at - case.timestamp) <= self.window:
                claimed.append((key, case.timestamp))
        return np.array(claimed, np.int64).reshape(-1, 2)

    def release(self, keys: Iterable[int]) -> list[LateLabel]:
        """Stop waiting for these ids, and hand over the labels that did."""
        released = []
        for key in filter(self._waits.__contains__, keys):
            late = self.case(-1, self._waits[key].place).waiting
            if late is None or late.key != key:
                raise self._damaged()
            released.append(late)
        if notes := [LabelState().note(late.key) for late in released]:
            self.write(blocks.bodies_of([]), [], notes)
        return released

    def overdue(self, clock: int, grace: int = 0) -> list[int]:
        """The ids waited for through a window of the input's time, and `grace` ms of ours."""
        sent, came = clock - self.window, now_ms() - grace
        return [key for key, w in self._waits.items() if w.timestamp < sent and w.since <= came]

    def expire(self, overdue: Iterable[int] = ()) -> list[Rejection]:
        """Erase what the window has left behind, and give up on labels that waited too long."""
        now = now_ms()
        horizon = self._log.horizon(now)
        keys = dict.fromkeys([*overdue, *islice(self._waits, max(self.waiting - MAX_WAITING, 0))])
        for key, wait in self._waits.items():
            if wait.place >= horizon and now - wait.since <= self.window:
                break
            keys[key] = None
        self._erasable = horizon
        return [late.rejection(UNMATCHED) for late in self.release(keys)]

    def erase(self) -> None:
        """Delete what `expire` has given up, once its error records are safe."""
        self._log.drop_before(self._erasable)

    def give_up(self) -> list[Rejection]:
        return self.expire(list(self._waits))

    def syncer(self) -> Callable[[], None]:
        return self._log.syncer()

    def _damaged(self) -> DamagedError:
        """The log has no checksum, so damage shows only in an entry that cannot be read."""
        return DamagedError(
            f"recent messages in {self._folder} are damaged: delete that folder, and start again"
        )
