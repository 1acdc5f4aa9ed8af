"""One partition's side of the relay's protocol, which `kafka.relay` describes."""

import time
from collections import defaultdict
from collections.abc import Iterator

from stream_nb.kafka import relay
from stream_nb.kafka.topology.app import Topology
from stream_nb.kafka.topology.checkpoint import PartitionCheckpoint
from stream_nb.kafka.transaction import OutboundRecords
from stream_nb.labels import LabelStore, LateLabel

_ANNOUNCE_SECONDS = 1.0  # Most labels have been claimed by then, and need not be remembered.


class LabelExchange:
    """Asks, claims and grants for a label store. Its methods yield the records to write."""

    def __init__(
        self, topology: Topology, number: int, store: LabelStore, checkpoint: PartitionCheckpoint
    ) -> None:
        self._topic = topology.app.topic("relay")
        self._number = number
        self._others = [p for p in range(topology.partitions) if p != number]
        self._store = store
        self._checkpoint = checkpoint
        self._marked = store.end
        """Where the store ended at `_marked_at`. Labels before that are the next to announce."""
        self._marked_at = time.monotonic()
        if checkpoint.announced_to != len(self._others):
            checkpoint.announced = 0
            checkpoint.announced_to = len(self._others)

    def answer(self, relayed: relay.Relayed) -> Iterator[OutboundRecords]:
        """Claim the labels that were asked about, and grant those that were claimed."""
        for ask in relayed.asks:
            claims = self._store.claims(ask.rows, remember=ask.remember)
            yield from relay.ids(self._topic, relay.CLAIM, self._number, [ask.sender], claims)
        newest: dict[int, tuple[int, int]] = {}  # By id: a message's timestamp and partition.
        for claim in relayed.claims:
            for key, timestamp in claim.rows.tolist():
                newest[key] = max(newest.get(key, (-1, -1)), (timestamp, claim.sender))
        granted = defaultdict[int, list[LateLabel]](list)
        for label in self._store.release(newest):
            granted[newest[label.key][1]].append(label)
        for partition, labels in granted.items():
            yield relay.grants(self._topic, partition, labels)

    def is_announcement_due(self) -> bool:
        """Whether labels may wait here of which the others must now be told."""
        is_behind = not self._checkpoint.has_announced_all(len(self._others))
        return is_behind and time.monotonic() - self._marked_at >= _ANNOUNCE_SECONDS

    def seal(self) -> Iterator[OutboundRecords]:
        """Ask about the labels that came since the checkpoint, and claim for the messages."""
        store = self._store
        checkpoint = self._checkpoint
        asking = (self._topic, relay.ASK, self._number, self._others)
        yield from relay.ids(*asking, store.questions(since=checkpoint.label_store))
        claims = store.take_claims()
        yield from relay.ids(self._topic, relay.CLAIM, self._number, self._others, claims)
        if not store.waiting or not self._others:
            checkpoint.announced = store.end
        elif time.monotonic() - self._marked_at >= _ANNOUNCE_SECONDS:
            unanswered = store.questions(since=checkpoint.announced, until=self._marked)
            yield from relay.ids(*asking, unanswered, remember=True)
            checkpoint.announced = self._marked
        else:
            return
        self._marked = store.end
        self._marked_at = time.monotonic()
