"""A worker's copy of the app's model: a snapshot, and every journal entry since."""

import copy
import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

import msgspec

from stream_nb.errors import DamagedError
from stream_nb.kafka import wire
from stream_nb.kafka.clients import AssignedConsumer, Fetched
from stream_nb.kafka.recovery import published
from stream_nb.kafka.topology.app import App, Manifest, PartitionCheckpoint
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.state.packet import Packet, validating

log = logging.getLogger(__name__)


class ModelStore:
    def __init__(self, app: App, manifest: Manifest, local: Iterable[Packet] = ()) -> None:
        """Start from the first `local` snapshot that the journal reaches, or else from Kafka's."""
        self._app, self._manifest, self.topic = app, manifest, app.topic("journal")
        self.partitions = app.admin.describe([self.topic])[self.topic].partitions
        self.lock: AbstractContextManager[object] = nullcontext()
        self._assemblers: dict[int, wire.Assembler] = {}
        starts = app.admin.offsets(self.topic, self.partitions, "start")
        self.on_disk = any(self._load(state, starts) for state in local)
        if self.on_disk:
            return
        if found := published.newest(app, manifest.id):
            if self._load(found.state, starts):
                return
        elif not manifest.seeded and not any(starts):
            self.model, self.published_bytes = CountingModel(manifest.model), 0
            self.bookmarks = self._padded(copy.deepcopy(manifest.starts))
            return
        raise app.broken(f"{self.topic} has lost records that no snapshot on Kafka covers")

    @property
    def journal_bytes(self) -> int:
        return sum(bookmark.journal_bytes for bookmark in self.bookmarks)

    def follow(self, reader: AssignedConsumer, partition: int) -> None:
        self._assemblers[partition] = wire.Assembler()
        reader.follow(self.topic, partition, self.bookmarks[partition].journal)

    def fold(self, fetched: Fetched) -> None:
        partition = fetched.partition
        for entry, size, end in self._assemblers[partition].feed(fetched):
            with validating():
                bookmark = msgspec.convert(entry.meta["bookmark"], PartitionCheckpoint)
            if bookmark.entry != (due := self.bookmarks[partition].entry + 1):
                found = f"entry {bookmark.entry} at offset {end - 1}, where {due} is due"
                raise self._app.broken(f"partition {partition} of {self.topic} has {found}")
            with self.lock:
                for change in changes.from_packet(entry):
                    self.model.apply(change)
            bookmark.journal, bookmark.journal_bytes = end, bookmark.journal_bytes + size
            self.bookmarks[partition] = bookmark

    def catch_up(self, reader: AssignedConsumer, ends: list[int]) -> None:
        """Follow the whole journal, and fold it in as far as `ends`."""
        for partition in range(self.partitions):
            self.follow(reader, partition)
        while any(reader.position(self.topic, p) < end for p, end in enumerate(ends)):
            for fetched in reader.poll(1000, 0.05):
                self.fold(fetched)

    def state(self) -> Packet:
        with self.lock:
            state = self.model.state()
        state.meta["app"], state.meta["published_bytes"] = self._manifest.id, self.published_bytes
        state.meta["bookmarks"] = msgspec.to_builtins(self.bookmarks)
        return state

    def _load(self, state: Packet, starts: list[int]) -> bool:
        if state.meta.get("app") != self._manifest.id:
            log.warning("Passing over a snapshot that is not of the app %s.", self._app.name)
            return False
        try:
            with validating():
                saved = msgspec.convert(
                    state.meta.get("bookmarks", self._manifest.starts), list[PartitionCheckpoint]
                )
            self.bookmarks = self._padded(copy.deepcopy(saved))
            if any(own.journal < start for own, start in zip(self.bookmarks, starts, strict=True)):
                return False
            self.model = CountingModel.from_state(state)
        except DamagedError as error:
            log.warning("Passing over a snapshot: %s.", error)
            return False
        self.published_bytes = state.meta.get("published_bytes", 0)
        return True

    def _padded(self, bookmarks: list[PartitionCheckpoint]) -> list[PartitionCheckpoint]:
        """Partitions that were added to the input are read from their beginning."""
        return bookmarks + [PartitionCheckpoint() for _ in range(self.partitions - len(bookmarks))]


def read_app(app: App) -> ModelStore:
    """An app as it stands on the cluster, with no worker and no state folder."""
    manifest = app.existing_manifest()
    app.check_topics(manifest, [app.topic("journal"), app.topic("snapshots")])
    replica = ModelStore(app, manifest)
    with app.reader() as reader:
        replica.catch_up(reader, app.admin.offsets(replica.topic, replica.partitions, "end"))
    return replica
