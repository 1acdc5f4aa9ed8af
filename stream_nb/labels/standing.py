"""Reading from the log where some keys stand: a newer entry overrides an older one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import DamagedError
from stream_nb.jit.types import Indices, Structs
from stream_nb.labels import bodies
from stream_nb.labels.blocks import ABSENT, ALIAS, DAMAGED, ERASED, LOCATED, RELEASED, WAITING
from stream_nb.labels.index import ALIASES, MESSAGES, NOTES
from stream_nb.labels.input_log import InputLog, read_again
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.log import Log
from stream_nb.state.packet import NONSENSE

_decode_label = msgspec.msgpack.Decoder(LateLabel).decode


class Standing(NamedTuple):
    """Where some keys stand, with a row for each, and for each key that one is an alias of."""

    keys: Indices
    """In ascending order."""
    aliases: Indices
    """The row of the tenant's message that the key stands for, or -1."""
    messages: Structs
    """The ENTRY of the key's own message."""
    notes: Structs
    """The ENTRY with that message's label, or with the key's waiting label."""
    places: Indices
    """Of those two, by MESSAGES and NOTES."""

    @staticmethod
    def look_up(log: Log, keys: Indices) -> "Standing":
        """Look up distinct keys, in ascending order."""
        places = log.find(keys)
        aliases = log.read(places[:, ALIASES])
        targets = aliases["timestamp"][aliases["kind"] == ALIAS]
        if len(targets) and not np.isin(targets, keys).all():
            return Standing.look_up(log, np.union1d(keys, targets))
        message = places[:, MESSAGES]
        note = places[:, NOTES]
        alias = places[:, ALIASES]
        note[note < message] = -1  # It was about an earlier message.
        notes = log.read(note)

        # A label waits only for want of a message, so any that came before it has expired.
        has_waited = (notes["kind"] == WAITING) | (notes["kind"] == RELEASED)
        is_erased = notes["kind"] == ERASED
        notes["kind"][is_erased] = ABSENT
        message[has_waited | is_erased] = -1
        notes["kind"][has_waited & (alias > note)] = RELEASED
        messages = log.read(message)
        messages["kind"][aliases["kind"] == DAMAGED] = DAMAGED
        has_alias = (aliases["kind"] == ALIAS) & ~(has_waited & (alias < note))
        rows = np.where(has_alias, keys.searchsorted(aliases["timestamp"]), -1)
        rows[message[rows] < message] = -1  # A message without a tenant has had the id since.
        return Standing(keys, rows, messages, notes, places)

    @property
    def damaged(self) -> NDArray[np.bool_]:
        """For each row, whether an entry of it could not be read."""
        return np.asarray((self.messages["kind"] == DAMAGED) | (self.notes["kind"] == DAMAGED))


class Recalled:
    """What the entries of a `Standing` hold."""

    def __init__(self, log: Log, standing: Standing) -> None:
        _, _, messages, notes, places = standing
        self._log = log
        self._kinds = messages["kind"]
        self._places = places[:, MESSAGES]
        self._extract = log.read_bodies(self._places, messages)
        self.fingerprints = self._extract.fingerprints(self._kinds)
        noted = np.flatnonzero(notes["kind"] < DAMAGED)
        noted = noted[places[noted, NOTES].argsort()]
        of_notes = log.read_bodies(places[noted, NOTES], notes.take(noted))
        with self._decoding():
            self.labels = self._extract.labels()
            """The label of each row's message, or None."""
            for row, label in zip(noted.tolist(), of_notes.labels(), strict=True):
                self.labels[row] = label
            waiting = of_notes.bodies(np.flatnonzero(notes["kind"][noted] == WAITING))
            self.waiting: list[LateLabel] = list(map(_decode_label, waiting))
            """The oldest first."""

    def contents(self, rows: Indices, input_log: InputLog | None) -> list[Any]:
        """The messages of some rows. One that its input no longer holds is None."""
        contents = np.full(len(rows), None)
        is_located = self._kinds[rows] == LOCATED
        if len(kept := rows[~is_located]):
            with self._decoding():
                decoded = bodies.contents_of(self._kinds[kept], self._extract.bodies(kept))
            contents[~is_located] = np.fromiter(decoded, object)
        if input_log and len(located := rows[is_located]):
            locations = self._extract.locations(located)
            fetched = read_again(input_log, locations, 8 * self._places[located])
            contents[is_located] = np.fromiter(fetched, object)
        return list(contents)

    @contextmanager
    def _decoding(self) -> Iterator[None]:
        """Entries of version 1 have no checksum, so their damage shows only in decoding them."""
        try:
            yield
        except NONSENSE as error:
            raise DamagedError(
                f"recent messages in {self._log.folder} are damaged: "
                "delete that folder, and start again"
            ) from error
