"""Late labels in several files that are read together. Each file has its own ids.

A label is for a message of its own file, by the same `rules` as in a partition. Only if that file
has none may it reach a message of another.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from stream_nb.labels import rules
from stream_nb.labels.keys import id_keys, with_tenants
from stream_nb.labels.late_label import LateLabel
from stream_nb.labels.store import LabelStore
from stream_nb.messages import Messages


class FileRecord(NamedTuple):
    """All that matching needs to know of a message or a late label."""

    file: str
    tenant: str | None
    id: str
    is_late: bool


def match_in_files(records: Sequence[FileRecord]) -> dict[int, int]:
    """Map each late label to its message, both by their places, in the order in which they meet.

    It needs no store and changes no model. A label that never meets a message is left out.
    """
    in_own_file = _match(records, [record.file for record in records])
    in_any_file = _match(records, [""] * len(records))
    return in_any_file | {
        label: message for label, message in in_own_file.items() if message < label
    }


def _match(records: Sequence[FileRecord], scopes: Sequence[str]) -> dict[int, int]:
    """Apply `rules.match` to undated records, of which only those in one scope share their ids."""
    key_rows = defaultdict[tuple[str, str | None, str], int](count().__next__)
    scoped = list(zip(scopes, records, strict=True))
    laid_out = np.zeros(len(records), rules.RECORD)
    laid_out["key"] = [key_rows[scope, record.tenant, record.id] for scope, record in scoped]
    laid_out["id_key"] = [key_rows[scope, None, record.id] for scope, record in scoped]
    laid_out["text"] = [-1 if record.is_late else i for i, record in enumerate(records)]
    laid_out["message"] = laid_out["text"]
    keys = np.full(len(key_rows), -1, rules.KEY)
    messages = np.zeros(len(records), rules.MESSAGE)
    messages["fingerprint"] = np.arange(len(records))  # So none is taken for a repeat of another.
    assignments = np.zeros(len(records), rules.ASSIGNMENT)
    labels = assignments[: rules.match(laid_out, keys, messages, 0, assignments)]["record"]
    return dict(zip(labels.tolist(), laid_out["message"][labels].tolist(), strict=True))


class SharedStore:
    """Lets several files use one label store, and keeps their ids apart in it."""

    def __init__(self, store: LabelStore) -> None:
        self._store = store
        self._late_labels: list[FileRecord] = []

    def scope(self, messages: Messages, files: Sequence[str]) -> None:
        """Change each id of a batch into one that names its record's file too."""
        tenants = messages.tenants or [None] * len(files)
        self._late_labels += [
            FileRecord(files[i], tenants[i], str(messages.ids[i]), is_late=True)
            for i in messages.late
        ]
        messages.ids = list(map(_scoped, files, messages.ids))

    def take_labels_for(self, file: str) -> list[LateLabel]:
        """Take the labels that still wait in their own file, but have a message in this one.

        Call it once every file has been learned, and grant the labels that it returns.
        """
        if not self._late_labels:
            return []
        files, tenants, ids, _ = zip(*self._late_labels, strict=True)
        waiting_keys = with_tenants(id_keys(list(map(_scoped, files, ids))), tenants)
        keys = with_tenants(id_keys([_scoped(file, message_id) for message_id in ids]), tenants)
        has_message = np.isin(keys, self._store.claims(np.column_stack([keys, keys]))[:, 0])
        moves = dict(
            zip(waiting_keys[has_message].tolist(), keys[has_message].tolist(), strict=True)
        )
        labels = self._store.release(moves)
        for label in labels:
            label.key = moves[label.key]
            label.timestamp = rules.UNDATED  # It then stands by its arrival, which is the latest.
        return labels


def _scoped(file: str, message_id: str | int) -> str:
    return f"{file!a}{message_id}"  # Quoted and escaped, since a file's name is any bytes.
