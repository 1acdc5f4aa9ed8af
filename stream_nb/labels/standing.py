"""Reading from the log where some keys stand: a newer entry overrides an older one."""

from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from stream_nb.errors import DamagedError
from stream_nb.jit.types import Hashes, Indices, Structs
from stream_nb.labels import bodies
from stream_nb.labels.blocks import ALIAS, DAMAGED, RELEASED, WAITING
from stream_nb.labels.index import ALIASES, MESSAGES, NOTES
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
        message[has_waited] = -1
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


class Recalled(NamedTuple):
    """What the entries of a `Standing` hold."""

    labels: list[str]
    """For each row. An empty one is no label."""
    bodies: list[Any]
    fingerprints: Hashes
    waiting: list[LateLabel]
    """The oldest first."""

    @staticmethod
    def read(log: Log, standing: Standing) -> "Recalled":
        """Read the labels and the bodies."""
        _, _, messages, notes, places = standing
        frame = log.read_bodies(places[:, MESSAGES], messages)
        sizes = messages["body_size"].astype(np.int64)
        fingerprints = bodies.fingerprints(frame.data, frame.starts[1::2].copy(), sizes)
        try:
            labels, texts = frame.items()
            noted = np.flatnonzero(notes["kind"] < DAMAGED)
            noted = noted[places[noted, NOTES].argsort()]
            waiting = []
            if len(noted):
                items = log.read_bodies(places[noted, NOTES], notes.take(noted)).items()
                for row, label, body in zip(noted.tolist(), *items, strict=True):
                    labels[row] = label
                    if body and notes["kind"][row] == WAITING:
                        waiting.append(_decode_label(body))
        except NONSENSE as error:  # Entries of version 1 have no checksum to catch it sooner.
            raise DamagedError(
                f"recent messages in {log.folder} are damaged: delete that folder, and start again"
            ) from error
        return Recalled(labels, texts, fingerprints, waiting)
