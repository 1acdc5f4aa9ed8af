"""A worker's snapshots, to its disk and to Kafka, and the trimming of the app's topics."""

import logging
import threading
from collections.abc import Collection, Mapping

from stream_nb.errors import StreamNBError
from stream_nb.kafka.recovery import published
from stream_nb.kafka.recovery.label_cache import LabelCache
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.topology.app import App, Topology
from stream_nb.kafka.topology.checkpoint import SnapshotHeader
from stream_nb.runtime.folder import StateFolder
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

_GRACE_SECONDS = 2.0  # For the other workers to read the journal that is about to be trimmed.

Trims = dict[tuple[str, int], int]
"""For a role and a partition, the offset before which its records are no longer needed."""


class SnapshotManager:
    """Decides when a snapshot is due, copies the model, and does the rest in the background.

    Every worker trims its own partitions of the relay and of the recent messages. Only the owner
    of partition 0 publishes, and trims the journal.
    """

    def __init__(
        self, topology: Topology, store: ModelStore, folder: StateFolder, stop: threading.Event
    ) -> None:
        self._topology = topology
        self._model_store = store
        self._folder = folder
        self._stop = stop
        self._saved_journal_bytes = store.journal_bytes if store.came_from_disk else 0
        self._trimmed: Trims = {}
        self.unsaved_label_bytes = 0
        """How much the label stores have written since the last snapshot."""

    def is_due(self) -> bool:
        """Whether enough time has passed, or enough has been written, for another snapshot."""
        unsaved_journal_bytes = self._model_store.journal_bytes - self._saved_journal_bytes
        return self._folder.snapshot_due(unsaved_journal_bytes + self.unsaved_label_bytes)

    def snapshot(self, assigned: Collection[int], caches: Mapping[int, LabelCache]) -> None:
        """Take a snapshot. Call it between transactions, so that it has only what is committed."""
        store = self._model_store
        state = store.state()
        self._saved_journal_bytes = store.journal_bytes
        self.unsaved_label_bytes = 0
        # Publishing is worth its cost once replaying the journal is about as much work.
        size = sum(array.nbytes for array in state.arrays.values())
        publishes = 0 in assigned and store.journal_bytes - store.published_bytes > size / 2
        if publishes:
            store.published_bytes = store.journal_bytes
            header = SnapshotHeader(
                self._topology.manifest.id, store.checkpoints, store.published_bytes
            )
            state = state.with_header(header)
        syncs = [cache.syncer() for cache in caches.values()]
        trims = {("relay", p): store.checkpoints[p].relay for p in assigned}
        trims |= {("recent", p): caches[p].expired_before() for p in assigned if p in caches}

        def write() -> None:
            try:
                for sync in syncs:
                    sync()
                self._folder.snapshots.add(state)
            finally:
                self._update_cluster(trims, state if publishes else None)

        self._folder.save(write)

    def _update_cluster(self, trims: Trims, state: Packet | None) -> None:
        """Trim the topics, and publish `state`. What fails is tried again with a later snapshot."""
        trims = {place: at for place, at in trims.items() if at > self._trimmed.get(place, 0)}
        if not trims and not state:
            return
        try:
            with App.open(self._topology.app.client, self._topology.app.name) as app:
                if state:
                    published.publish(app, state)
                    self._stop.wait(_GRACE_SECONDS)
                    published.trim_behind(app, self._topology.manifest.id)
                for role in ("relay", "recent"):
                    before = {p: offset for (of, p), offset in trims.items() if of == role}
                    app.admin.trim(app.topic(role), before)
                self._trimmed |= trims
        except StreamNBError as error:
            log.warning("Could not publish a snapshot, or trim the app's topics: %s", error)
