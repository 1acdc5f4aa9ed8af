"""A worker's snapshots: to its disk and, from the owner of partition 0, to Kafka."""

import logging
import threading
from collections.abc import Callable, Sequence

from stream_nb.errors import StreamNBError
from stream_nb.kafka.recovery import published
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.topology.app import App
from stream_nb.kafka.topology.joining import Topology
from stream_nb.runtime.folder import StateFolder
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)

_GRACE = 2.0  # Seconds for the other workers to read what is about to be trimmed.


class SnapshotManager:
    def __init__(
        self, layout: Topology, replica: ModelStore, folder: StateFolder, stop: threading.Event
    ):
        self._layout, self._replica, self._folder, self._stop = layout, replica, folder, stop
        self._saved_bytes = replica.journal_bytes if replica.on_disk else 0
        self.recent_bytes = 0

    def due(self) -> bool:
        unsaved = self._replica.journal_bytes - self._saved_bytes + self.recent_bytes
        return self._folder.snapshot_due(unsaved)

    def snapshot(self, syncs: Sequence[Callable[[], None]], *, may_publish: bool) -> None:
        """Copy the model, between transactions, and write it in the background."""
        replica, state = self._replica, self._replica.state()
        self._saved_bytes, self.recent_bytes = replica.journal_bytes, 0
        # Publishing is worth its cost once replaying the journal is about as much work.
        size = sum(array.nbytes for array in state.arrays.values())
        publishes = may_publish and replica.journal_bytes - replica.published_bytes > size / 2
        if publishes:
            replica.published_bytes = state.meta["published_bytes"] = replica.journal_bytes

        def write() -> None:
            try:
                for sync in syncs:
                    sync()
                self._folder.shelf.add(state)
            finally:
                if publishes:
                    self._publish(state)

        self._folder.save(write)

    def _publish(self, state: Packet) -> None:
        client, app_id = self._layout.app.client, self._layout.manifest.id
        entries = [bookmark["entry"] for bookmark in state.meta["bookmarks"]]
        try:
            with client.admin() as admin:
                app = App(self._layout.app.name, client, admin)
                published.publish(app, app_id, state, entries)
                self._stop.wait(_GRACE)
                published.trim_behind(app, app_id)
        except StreamNBError as error:
            log.warning("Could not publish a snapshot and trim the journal: %s", error)
