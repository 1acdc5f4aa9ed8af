"""One transaction: what goes into it, and the order in which it commits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from stream_nb.kafka import wire
from stream_nb.kafka.clients import Generation, Headers, Producer
from stream_nb.state.packet import Packet


class OutboundRecords(NamedTuple):
    """Records for one topic, as parallel columns. Without a partition, their keys place them."""

    topic: str
    partition: int | None
    keys: Sequence[bytes | None]
    values: Sequence[bytes | None]
    headers: Sequence[Headers | None] | None = None


class _OutboundPacket(NamedTuple):
    topic: str
    partition: int
    packet: Packet
    on_commit: Callable[[int, int], None]


@dataclass
class Transaction:
    """All that one turn of a worker writes. Nothing is sent before `commit`."""

    generation: Generation
    records: list[OutboundRecords] = field(default_factory=list)
    offsets: dict[tuple[str, int], tuple[int, str]] = field(default_factory=dict)
    _packets: list[_OutboundPacket] = field(default_factory=list)
    _committed: list[tuple[_OutboundPacket, int, int]] = field(default_factory=list)

    def add_packet(
        self, topic: str, partition: int, packet: Packet, on_commit: Callable[[int, int], None]
    ) -> None:
        """Add a packet. `acknowledge` calls `on_commit` with the offset after it, and its size."""
        self._packets.append(_OutboundPacket(topic, partition, packet, on_commit))

    def commit(self, producer: Producer) -> None:
        """Write it all. This touches only the producer, so the next batch can be learned beside."""
        # 1. Begin.
        producer.begin()
        # 2. Send the journal entries and recent messages, then answers, errors and relayed labels.
        sent = []
        for outbound in self._packets:
            pieces = wire.cut(outbound.packet)
            receipt = wire.send(producer, outbound.topic, outbound.partition, pieces)
            sent.append((outbound, receipt, sum(map(len, pieces))))
        for records in self.records:
            producer.send_many(*records)
        # 3. Send the offsets. The broker refuses them if the partitions have changed hands.
        producer.send_offsets(self.offsets, self.generation)
        # 4. Check every delivery, since a client may commit a transaction that has lost a batch.
        producer.flush()
        # 5. Commit.
        producer.commit()
        self._committed = [(outbound, receipt.offset + 1, size) for outbound, receipt, size in sent]

    def acknowledge(self) -> None:
        """Tell each packet's sender where it ended. Call it on the main thread, after `commit`."""
        for outbound, end, size in self._committed:
            outbound.on_commit(end, size)
