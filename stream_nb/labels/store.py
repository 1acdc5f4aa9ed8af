"""One partition's recent messages, their labels, and the labels that still wait for a message."""

import logging
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice, takewhile
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from stream_nb.errors import Problem, Reason
from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import blocks, bodies
from stream_nb.labels.blocks import ASKED, RELEASED, WAITING, Draft
from stream_nb.labels.history import History
from stream_nb.labels.index import ALIASES, MESSAGES, NOTES, QUESTIONS
from stream_nb.labels.input_log import InputLog
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.log import Log
from stream_nb.labels.standing import Recalled, Standing
from stream_nb.messages import Rejection
from stream_nb.settings import StateSettings
from stream_nb.state.packet import Bytes

log = logging.getLogger(__name__)

MAX_WAITING = 1_000_000
_MOST_PATIENCE = 365 * 86_400_000
_READ_AT_ONCE = 10_000
_SWAP_KEY = np.array([0x5BE0CD19137E2179], np.int64)
UNMATCHED = "the label expired: no message with its id came within the window"
GONE = Problem(Reason.LABEL_EXPIRED, "the label expired: its message is no longer in the input")


def now_ms() -> int:
    """This machine's clock, which alone decides what has left the window."""
    return time.time_ns() // 1_000_000


class _Wait(NamedTuple):
    timestamp: int
    position: int


class LabelStore:
    """Keeps messages for a window of time or room, so that a label can name one by its id.

    It opens as it was at the position `end`. It starts with one of `shares` equal shares of the
    window's room. Use it from one thread at a time.
    """

    def __init__(
        self,
        folder: Path,
        end: int,
        settings: StateSettings,
        shares: int = 1,
        *,
        read_only: bool = False,
    ) -> None:
        self.window = int(settings.window_days * 86_400_000)
        """In milliseconds."""
        self.patience = min(self.window, _MOST_PATIENCE)
        """The longest that a label can have been on its way, in milliseconds."""
        self.autolearns = settings.autolearn
        self.input_log: InputLog | None = None
        """If it is set, the store keeps only where a message is, as far as that will do."""
        self._all_room = int(settings.window_gb * 1e9)
        self._log = Log(folder, end, self.window, self._all_room // shares, read_only=read_only)
        self._unsent: list[bytes] = []
        self._claims: list[Indices] = []
        self._passed_over: dict[int, Problem] = {}
        self._erasable = 0
        self._has_been_full = False
        self._waits: dict[int, _Wait] = {}
        """By key, the oldest first."""
        self.recall_waits()

    @property
    def start(self) -> int:
        """The first position that is still kept."""
        return self._log.start

    @property
    def end(self) -> int:
        """The position after all that has been written."""
        return self._log.end

    @property
    def size(self) -> int:
        """The bytes that are kept, and have not expired."""
        return self.end - max(self.start, self._erasable)

    @property
    def waiting(self) -> int:
        """How many labels wait for their message."""
        return len(self._waits)

    @property
    def damage(self) -> Problem:
        """Why a label cannot be applied to a message that cannot be read as it was counted."""
        words = f"the label's message is damaged in {self._log.folder}, or can no longer be read"
        return Problem(Reason.OTHER, words)

    def problem_of(self, key: int) -> Problem:
        """Why a label cannot be applied to the message with this key, which reads as damaged."""
        return self._passed_over.get(key, self.damage)

    # Reading and writing

    def find(self, keys: Indices) -> Indices:
        """The place of each key's newest entry in each of the index's groups, or -1."""
        return self._log.find(keys)

    def standing(self, keys: Indices) -> Standing:
        """Look up distinct keys, in ascending order."""
        standing = Standing.look_up(self._log, keys)
        if self._passed_over:
            standing.messages["kind"][np.isin(standing.keys, [*self._passed_over])] = blocks.DAMAGED
        return standing

    def scan(self) -> Iterator[tuple[Indices, Indices, Structs]]:
        """Every entry, as `Log.scan` gives them."""
        return self._log.scan()

    def blank(self, places: Indices) -> None:
        """Overwrite the bodies of the sound entries at some places with zeros."""
        self._log.blank(places)

    def history(self) -> History:
        """A reader of all the labels that the messages have been given."""
        return History(self._log, self.patience, self.swapped_at())

    def waiting_labels(self) -> Iterator[LateLabel]:
        """The labels that wait for their message."""
        keys = np.sort(np.fromiter(self._waits, np.int64))
        for start in range(0, len(keys), _READ_AT_ONCE):
            yield from self.recall(self.standing(keys[start : start + _READ_AT_ONCE])).waiting

    @contextmanager
    def passing_over(self, keys: list[int], problem: Problem) -> Iterator[None]:
        """Refuse labels for the messages with these keys, for the length of the block."""
        before = self._passed_over
        self._passed_over = before | dict.fromkeys(keys, problem)
        try:
            yield
        finally:
            self._passed_over = before

    def recall(self, standing: Standing) -> Recalled:
        """Read the labels and the bodies of what was looked up."""
        return Recalled(self._log, standing)

    def noted_bodies(self, keys: Indices) -> list[bytes]:
        """The body of each key's newest note. It is empty if there is no sound one."""
        places = self.find(keys)[:, NOTES]
        return self._log.read_bodies(places, self._log.read(places)).bodies(np.arange(len(keys)))

    def message_for(self, key: int) -> Standing | None:
        """The one sound message that a label for this key would reach, if there is one."""
        standing = self.standing(np.array([key], np.int64))
        row = int(standing.keys.searchsorted(key))
        row = row if standing.aliases[row] < 0 else standing.aliases[row]
        if standing.messages["kind"][row] >= blocks.DAMAGED:
            return None
        return Standing(*(column[row : row + 1] for column in standing))

    def fingerprint(self, key: int) -> int | None:
        """The fingerprint of the message that a label for this key would reach, if there is one."""
        standing = self.message_for(key)
        return int(self.recall(standing).fingerprints[0]) if standing else None

    def write(
        self,
        drafts: Sequence[Draft],
        labels: Sequence[Hashable] = (None,),
        *,
        waiting: Sequence[LateLabel] = (),
        no_longer_waiting: Iterable[int] = (),
    ) -> None:
        """Append one block: the drafts, and a note for each label that starts `waiting`."""
        drafts = [draft for draft in drafts if len(draft.entries)]
        entries = sum(len(draft.entries) for draft in drafts)
        if waiting:
            drafts.append(_waiting_notes(waiting))
        for key in no_longer_waiting:
            self._waits.pop(key, None)
        for i, late in enumerate(waiting, entries):
            self._waits.pop(late.key, None)
            place = blocks.HEADER_WORDS + blocks.WIDTH * i
            self._waits[late.key] = _Wait(late.timestamp, self.end + 8 * place)
        if drafts:
            block = blocks.pack(drafts, labels, now_ms())
            self._log.append(block)
            self._unsent.append(block)

    # Swaps of the model

    def note_swap(self, name: int) -> None:
        """Note that the model has been swapped, so that nothing kept so far is taken out of it."""
        note = Draft.of_notes(blocks.SWAPPED, _SWAP_KEY)
        note.entries["timestamp"] = name
        self.write([note])

    def swapped_at(self) -> int:
        """The place of the newest note of a swap, or -1 if the window has none."""
        return int(self.find(_SWAP_KEY)[0, NOTES])

    def last_swap(self) -> int:
        """The name of that swap, or 0."""
        return int(self._log.read(np.array([self.swapped_at()]))["timestamp"][0])

    # Copies of the store

    def take_blocks(self) -> list[bytes]:
        """What was written since the last call. It ends at `end`."""
        taken = self._unsent
        self._unsent = []
        return taken

    def restore(self, data: Bytes, end: int) -> None:
        """Append a block that another copy wrote. Call `recall_waits` after the last."""
        if end - len(data) >= self.end:
            self._log.end = end - len(data)
            self._log.append(data)

    def skip_to(self, end: int) -> None:
        """Go on from a later position, since the blocks before it are gone."""
        self._log.end = max(self.end, end)

    def recall_waits(self) -> None:
        """Find out from the log which labels wait."""
        self._waits = {}
        for keys, timestamps, places in self._log.waiting():
            is_newest = self.find(keys)[:, :QUESTIONS].max(axis=1) == places
            columns = (column[is_newest].tolist() for column in (keys, timestamps, places))
            for key, timestamp, place in zip(*columns, strict=True):
                self._waits[key] = _Wait(timestamp, 8 * place)

    def is_whole(self) -> bool:
        """Whether the disk has an unbroken log up to `end`."""
        return self._log.is_whole()

    def syncer(self) -> Callable[[], None]:
        """A function, for any thread, that makes all that has been written so far durable."""
        return self._log.syncer()

    # Labels for the messages of other partitions

    def questions(self, *, since: int = 0, until: int | None = None) -> Indices:
        """(key, timestamp) of the labels that began to wait between two positions."""
        until = self.end if until is None else until
        recent = takewhile(lambda item: item[1].position >= since, reversed(self._waits.items()))
        asked = [(key, wait.timestamp) for key, wait in recent if wait.position < until]
        return np.array(asked, np.int64).reshape(-1, 2)

    def claims(self, questions: Indices, *, remember: bool = False) -> Indices:
        """(key, timestamp) of the messages here that another partition's questions name.

        With `remember`, a message that comes later is claimed too, through `take_claims`.
        """
        asked = np.unique(questions[:, 0])
        standing = self.standing(asked)
        rows = standing.keys.searchsorted(asked)
        aliases = standing.aliases[rows]
        messages = standing.messages[np.where(aliases >= 0, aliases, rows)]
        is_here = messages["kind"] != blocks.ABSENT
        if remember:
            self.write([Draft.of_notes(ASKED, asked[~is_here])])
        return np.column_stack([asked[is_here], messages["timestamp"][is_here]])

    def claim_if_asked(self, keys: Indices, places: Indices, timestamps: Indices) -> None:
        """Claim those of some new messages that were asked about. `places` are from `find`."""
        was_asked = places[:, QUESTIONS] > places[:, [MESSAGES, ALIASES]].max(axis=1)
        if was_asked.any():
            self._claims.append(np.column_stack([keys, timestamps])[was_asked])

    def take_claims(self) -> Indices:
        """(key, timestamp) of the messages that came after a question that was remembered."""
        claims = np.concatenate([np.zeros((0, 2), np.int64), *self._claims])
        self._claims = []
        return claims

    def release(self, keys: Iterable[int]) -> list[LateLabel]:
        """Stop waiting for these keys, and hand over the labels that did, the oldest first."""
        ended = np.unique(np.fromiter(filter(self._waits.__contains__, keys), np.int64))
        if not len(ended):
            return []
        released = self.recall(self.standing(ended)).waiting
        if len(released) < len(ended):
            lost = len(ended) - len(released)
            log.warning("Warning: %d waiting labels are damaged in %s.", lost, self._log.folder)
        self.write([Draft.of_notes(RELEASED, ended)], no_longer_waiting=ended.tolist())
        return released

    # The window

    def share_room(self, others: Iterable[int]) -> None:
        """Take the room that partitions of these sizes leave. Large ones share it equally."""
        left = self._all_room
        larger = sorted(others, reverse=True)
        while larger and larger[-1] < left // (len(larger) + 1):
            left -= larger.pop()
        self._log.room = left // (len(larger) + 1)

    def expire(self) -> list[Rejection]:
        """Mark what has left the window, and give up on the labels that waited in it."""
        self._erasable, is_full = self._log.horizon(now_ms())
        if is_full and not self._has_been_full:
            self._has_been_full = True
            log.warning(
                "Warning: the kept messages in %s have filled their room of %.3g GB, so the oldest "
                "can no longer be labelled. Raise --window-gb to keep them for longer.",
                self._log.folder,
                self._log.room / 1e9,
            )
        excess = islice(self._waits, max(self.waiting - MAX_WAITING, 0))
        old = takewhile(lambda key: self._waits[key].position < self._erasable, self._waits)
        return self._reject([*excess, *old])

    def give_up(self) -> list[Rejection]:
        """Give up on every label that waits."""
        return self._reject(list(self._waits))

    @property
    def has_expired_blocks(self) -> bool:
        """Whether `drop_expired` has something to delete."""
        return self.start < self._erasable

    def drop_expired(self) -> None:
        """Delete what `expire` has marked, once its error records are safe."""
        self._log.drop_before(self._erasable)

    def _reject(self, keys: list[int]) -> list[Rejection]:
        problem = Problem(Reason.LABEL_EXPIRED, UNMATCHED)
        return [late.rejection(problem) for late in self.release(keys)] if keys else []


def _waiting_notes(labels: Sequence[LateLabel]) -> Draft:
    draft = bodies.draft_of(list(map(msgspec.msgpack.encode, labels)))
    draft.entries["kind"] = WAITING
    draft.entries["key"] = [late.key for late in labels]
    draft.entries["timestamp"] = [late.timestamp for late in labels]
    return draft
