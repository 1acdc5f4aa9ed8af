"""One transaction: what goes into it, and the order in which it commits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.kafka import wire
from stream_nb.kafka.clients import Generation, Headers, Producer
from stream_nb.state.packet import Packet


class OutboundRecords(NamedTuple):
    topic: str
    partition: int | None
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None = None


class _Entry(NamedTuple):
    topic: str
    partition: int
    packet: Packet
    written: Callable[[int, int], None]


@dataclass
class Transaction:
    generation: Generation
    parcels: list[OutboundRecords] = field(default_factory=list)
    offsets: dict[tuple[str, int], tuple[int, str]] = field(default_factory=dict)
    _entries: list[_Entry] = field(default_factory=list)
    _written: list[tuple[_Entry, int, int]] = field(default_factory=list)

    def add(
        self, topic: str, partition: int, packet: Packet, written: Callable[[int, int], None]
    ) -> None:
        """Add a packet. `acknowledge` calls `written` with the offset after it, and its size."""
        self._entries.append(_Entry(topic, partition, packet, written))

    def commit(self, writer: Producer) -> None:
        """Touches nothing but the writer, so it can run while the next batch is being learned."""
        # 1. Begin.
        writer.begin()
        # 2. Send the journal entries and recent messages, then answers, errors and relayed labels.
        sent = []
        for entry in self._entries:
            pieces = wire.cut(entry.packet)
            receipt = wire.send(writer, entry.topic, entry.partition, pieces)
            sent.append((entry, receipt, sum(map(len, pieces))))
        for parcel in self.parcels:
            writer.send_many(*parcel)
        # 3. Send the offsets. The broker refuses them if the partitions have changed hands.
        writer.send_offsets(self.offsets, self.generation)
        # 4. Check every delivery, since a client may commit a transaction that has lost a batch.
        writer.flush()
        # 5. Commit.
        writer.commit()
        self._written = [(entry, receipt.offset + 1, size) for entry, receipt, size in sent]

    def acknowledge(self) -> None:
        for entry, end, size in self._written:
            entry.written(end, size)
