"""What a worker learns by asking the cluster: its lag, changed topics, and whether all is done."""

import time
from collections.abc import Collection, Iterable

from stream_nb.kafka.clients import AssignedConsumer, Unavailable
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.topology.app import Topology

_REFRESH_SECONDS = 2.0


class LagMonitor:
    """Holds the ends of the topics against the checkpoints in the journal."""

    def __init__(self, topology: Topology, model_store: ModelStore) -> None:
        self._topology = topology
        self._model_store = model_store
        self._input_ends = [0] * topology.partitions
        self._refreshed_at = 0.0
        self._added = range(len(topology.manifest.starts), topology.partitions)

    def refresh(self, *, at_once: bool) -> None:
        """Ask the cluster again, and report any foreign records, if that is due.

        A topic that has changed ends the session. The next one mends it, or says why it cannot.
        """
        if not at_once and time.monotonic() - self._refreshed_at < _REFRESH_SECONDS:
            return
        topology = self._topology
        topology.app.foreign.report()
        topics = topology.app.admin.describe(topology.topics)
        for name, topic in topology.topics.items():
            if topics.get(name) != topic:
                raise Unavailable(f"the topic {name} has changed")
        self._input_ends = topology.input_offsets("stable")
        self._refreshed_at = time.monotonic()

    def suspects_orphans(self, assigned: Collection[int]) -> bool:
        """Whether a partition that was added may have no owner. True at most once.

        A static member that comes back gets its old partitions, however many there are now.
        """
        added = self._added
        self._added = range(0)
        return any(p not in assigned and not self._model_store.checkpoints[p].entry for p in added)

    def lag(self, partitions: Iterable[int]) -> int:
        """How many offsets of the inputs these partitions have yet to read."""
        checkpoints = self._model_store.checkpoints
        return sum(max(self._input_ends[p] - checkpoints[p].input, 0) for p in partitions)

    def all_done(self, consumer: AssignedConsumer, assigned: Collection[int]) -> bool:
        """Whether no partition, whoever owns it, has anything left to do.

        The ends are read after the checkpoints, so they cover all that was sent with those.
        """
        topology = self._topology
        if self.lag(range(topology.partitions)):
            return False
        journal = self._model_store.topic
        journal_ends = topology.offsets(journal, "end")
        relay_ends = topology.offsets(topology.app.topic("relay"), "end")
        feedback_ends = topology.offsets(topology.feedback, "stable") if topology.feedback else []

        def is_done(p: int) -> bool:
            checkpoint = self._model_store.checkpoints[p]
            return (
                checkpoint.relay >= relay_ends[p]
                and not checkpoint.commands
                and checkpoint.has_announced_all(topology.partitions - 1)
                and (p in assigned or consumer.position(journal, p) >= journal_ends[p])
                and all(
                    checkpoint.feedback.get(key, 0) >= feedback_ends[number]
                    for number, key in topology.feedback_of(p).items()
                )
            )

        return all(map(is_done, range(topology.partitions)))
