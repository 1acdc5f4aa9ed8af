"""What a worker learns by asking the cluster: its lag, changed topics, and whether all is done."""

import time
from collections.abc import Collection, Iterable, Mapping

from stream_nb.kafka.clients import AssignedConsumer, Unavailable
from stream_nb.kafka.clients.base import Edge
from stream_nb.kafka.partition import Partition
from stream_nb.kafka.recovery.model_store import ModelStore
from stream_nb.kafka.topology.joining import Topology

_EVERY = 2.0


class LagMonitor:
    def __init__(self, layout: Topology, replica: ModelStore) -> None:
        self._layout, self._replica = layout, replica
        self._ends = [0] * layout.partitions
        self._looked_at = 0.0
        self._added = range(len(layout.manifest.starts), layout.partitions)

    def look(self, *, at_once: bool) -> None:
        """A topic that has changed ends the session. The next one mends it, or says why not."""
        if at_once or time.monotonic() - self._looked_at >= _EVERY:
            known, found = self._layout.topics, self._layout.app.admin.describe(self._layout.topics)
            if changed := [name for name in known if found.get(name) != known[name]]:
                raise Unavailable(f"the topic {changed[0]} has changed")
            self._ends = self._offsets(self._layout.input, "stable")
            self._looked_at = time.monotonic()

    def suspects_orphans(self, mine: Collection[int]) -> bool:
        """True at most once: a partition was added, and may have no owner.

        A static member that comes back gets its old partitions, however many there are now.
        """
        added, self._added = self._added, range(0)
        return any(p not in mine and not self._replica.bookmarks[p].entry for p in added)

    def lag(self, partitions: Iterable[int]) -> int:
        return sum(max(self._ends[p] - self._replica.bookmarks[p].input, 0) for p in partitions)

    def clock(self) -> int:
        """The time up to which the whole input has been read."""
        bookmarks = self._replica.bookmarks
        behind = [
            own.clock for own, end in zip(bookmarks, self._ends, strict=False) if own.input < end
        ]
        return min(behind) if behind else max(own.clock for own in bookmarks)

    def all_done(self, reader: AssignedConsumer, mine: Mapping[int, Partition]) -> bool:
        """Whether no partition, whoever owns it, has anything left to do.

        The ends are read after the bookmarks, so they cover all that those bookmarks sent.
        """
        layout, bookmarks = self._layout, self._replica.bookmarks[: self._layout.partitions]
        if self.lag(range(layout.partitions)):
            return False
        if any(own.ledger and own.ledger.overdue(self.clock()) for own in mine.values()):
            return False
        messages = sum(own.messages for own in bookmarks)
        journal = self._offsets(self._replica.topic, "end")
        relay = self._offsets(layout.app.topic("relay"), "end")
        feedback = self._offsets(layout.feedback, "stable") if layout.feedback else []
        return all(
            own.relay >= relay[p]
            and (not own.waiting or own.swept >= messages - own.messages)
            and (p in mine or reader.position(self._replica.topic, p) >= journal[p])
            and all(
                own.feedback.get(key, 0) >= feedback[f] for f, key in layout.feedback_of(p).items()
            )
            for p, own in enumerate(bookmarks)
        )

    def _offsets(self, topic: str, edge: Edge) -> list[int]:
        return self._layout.app.admin.offsets(topic, self._layout.topics[topic].partitions, edge)
