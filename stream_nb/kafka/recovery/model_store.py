"""A worker's copy of the app's model: a snapshot, and every journal entry since."""

import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from itertools import chain, repeat

from stream_nb.errors import DamagedError
from stream_nb.kafka import wire
from stream_nb.kafka.clients import AssignedConsumer, Fetched, Place
from stream_nb.kafka.recovery import published
from stream_nb.kafka.topology.app import App, Topology, despite_trimming
from stream_nb.kafka.topology.checkpoint import JournalHeader, PartitionCheckpoint, SnapshotHeader
from stream_nb.kafka.topology.manifest import Manifest, check_recipe
from stream_nb.models.counting import changes
from stream_nb.models.counting.model import CountingModel
from stream_nb.models.loading import with_decisions
from stream_nb.state.packet import Packet

log = logging.getLogger(__name__)


class ModelStore:
    """The model, and the checkpoint of each partition up to which it has learned.

    It starts from the first `local` snapshot that the journal still reaches, or else from Kafka's.
    """

    model: CountingModel
    checkpoints: list[PartitionCheckpoint]

    def __init__(self, app: App, manifest: Manifest, local: Iterable[Packet] = ()) -> None:
        self._app = app
        self._manifest = manifest
        self.topic = app.topic("journal")
        self.partitions = app.admin.describe([self.topic])[self.topic].partitions
        self.lock: AbstractContextManager[object] = nullcontext()
        """Held while the model is changed or copied. A worker puts its engine's lock here."""
        self.published_bytes = 0
        self._assemblers: dict[int, wire.Assembler] = {}
        starts = app.admin.offsets(self.topic, self.partitions, "start")
        self.came_from_disk = any(self._load(state, starts) for state in local)
        if not self.came_from_disk and not self._load_from_kafka(starts):
            raise app.broken(f"{self.topic} has lost records that no snapshot on Kafka covers")

    @property
    def journal_bytes(self) -> int:
        """The size of all the entries that the app has ever written."""
        return sum(checkpoint.journal_bytes for checkpoint in self.checkpoints)

    @property
    def swaps(self) -> int:
        """How often the model has been swapped."""
        return self.checkpoints[0].swaps

    def read_before(self) -> dict[Place, int]:
        """For each input partition, the offset up to which the app has read."""
        pairs = zip(Topology.seen_from_outside(self._app).places, self.checkpoints, strict=False)
        return {place: checkpoint.input for place, checkpoint in pairs}

    def answered_before(self) -> dict[Place, int]:
        """For each input partition, the offset up to which the output has its answers."""
        inherited = chain(self._manifest.answered_before, repeat(0))
        return {place: max(at, next(inherited)) for place, at in self.read_before().items()}

    def follow(self, consumer: AssignedConsumer, partition: int) -> None:
        """Have a consumer deliver a partition's entries, from the first that is not replayed."""
        self._consumer = consumer
        self._assemblers[partition] = wire.Assembler()
        consumer.follow(self.topic, partition, self.checkpoints[partition].journal)

    def replay(self, fetched: Fetched) -> None:
        """Learn what the journal entries in these records say that another worker learned.

        A swap is an entry of partition 0. What was learned before it is passed over once that has
        been read, and what was learned after it is read again until then.
        """
        partition = fetched.partition
        runs = self._app.foreign.skip("journal", fetched)
        for entry, size, end in chain.from_iterable(map(self._assemblers[partition].feed, runs)):
            checkpoint = entry.header(JournalHeader).checkpoint
            check_recipe(self._app.name, checkpoint.recipe)
            due = self.checkpoints[partition].entry + 1
            if checkpoint.entry != due:
                raise self._app.broken(
                    f"partition {partition} of {self.topic} has entry {checkpoint.entry} "
                    f"at offset {end - 1}, where {due} is due"
                )
            if partition and checkpoint.swaps > self.swaps:
                self.follow(self._consumer, partition)
                return
            with self.lock:
                for change in changes.from_packet(entry) if checkpoint.swaps >= self.swaps else ():
                    self.model.apply(change)
            checkpoint.journal = end
            checkpoint.journal_bytes += size
            self.checkpoints[partition] = checkpoint

    def catch_up(self, consumer: AssignedConsumer, ends: list[int]) -> None:
        """Follow the whole journal, and replay it as far as `ends`."""
        for partition in range(self.partitions):
            self.follow(consumer, partition)
        while any(consumer.position(self.topic, p) < end for p, end in enumerate(ends)):
            for fetched in consumer.poll(1000, 0.05):
                self.replay(fetched)

    def state(self) -> Packet:
        """Copy the model and the checkpoints into a snapshot, which is a model file too."""
        with self.lock:
            state = with_decisions(self.model.state(), self._manifest.decisions)
        header = SnapshotHeader(self._manifest.id, self.checkpoints, self.published_bytes)
        return state.with_header(header)

    def _load_from_kafka(self, starts: list[int]) -> bool:
        if newest := published.newest(self._app, self._manifest.id):
            return self._load(newest.state, starts)
        if self._manifest.seeded or any(starts):
            return False
        self.model = CountingModel(self._manifest.model)
        self.checkpoints = self._padded([])
        return True

    def _load(self, state: Packet, starts: list[int]) -> bool:
        """Take a snapshot, if it is this app's and the journal goes on from it."""
        try:
            header = state.header(SnapshotHeader)
            if header.app != self._manifest.id:
                log.warning("Passing over a snapshot that is not of the app %s.", self._app.name)
                return False
            checkpoints = self._padded(header.checkpoints or [])
            check_recipe(self._app.name, max(at.recipe for at in checkpoints))
            if any(at.journal < start for at, start in zip(checkpoints, starts, strict=True)):
                return False
            self.model = CountingModel.from_state(state, self._manifest.model)
        except DamagedError as error:
            log.warning("Passing over a snapshot: %s.", error)
            return False
        self.checkpoints = checkpoints
        self.published_bytes = header.published_bytes
        return True

    def _padded(self, checkpoints: list[PartitionCheckpoint]) -> list[PartitionCheckpoint]:
        """One for every partition. Those that have no entry yet are at their beginning."""
        begun = {p: checkpoint for p, checkpoint in enumerate(checkpoints) if checkpoint.entry}
        return [begun.get(p) or self._manifest.start_of(p) for p in range(self.partitions)]


@despite_trimming
def read_app(app: App) -> ModelStore:
    """Read an app as it stands on the cluster, with no worker and no state folder."""
    manifest = app.existing_manifest()
    app.check_topics(manifest, [app.topic("journal"), app.topic("snapshots")])
    store = ModelStore(app, manifest)
    with app.consumer() as consumer:
        store.catch_up(consumer, app.admin.offsets(store.topic, store.partitions, "end"))
    return store
