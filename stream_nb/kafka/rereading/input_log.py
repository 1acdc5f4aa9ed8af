"""The input topic, as the place from which label stores get their messages back."""

from dataclasses import dataclass

import numpy as np

from stream_nb.jit.types import Indices
from stream_nb.kafka.rereading.decoding import Decoders
from stream_nb.kafka.rereading.fetching import Fetcher
from stream_nb.kafka.rereading.retention import Retention
from stream_nb.kafka.topology.checkpoint import Decoding, PartitionCheckpoint
from stream_nb.labels import LabelStore
from stream_nb.messages import Content, Records
from stream_nb.watchdog import excused


@dataclass(frozen=True)
class Rereading:
    """What the partitions of a worker share, to read the topic `topic` again."""

    topic: str
    retention: Retention
    fetcher: Fetcher
    decoders: Decoders


class PartitionLog:
    """One partition of the input, as the `InputLog` of its label store.

    It notes in the partition's checkpoint how the messages from now on are decoded.
    """

    def __init__(
        self,
        rereading: Rereading,
        partition: int,
        checkpoint: PartitionCheckpoint,
        store: LabelStore,
    ) -> None:
        self._rereading = rereading
        self._partition = partition
        decodings = checkpoint.decodings.copy()
        if not decodings or decodings[-1][1] != rereading.decoders.present:
            decodings.append((store.end, rereading.decoders.present))
        while len(decodings) > 1 and decodings[1][0] <= store.start:
            del decodings[0]
        self._decodings = checkpoint.decodings = decodings

    def will_hold(self, records: Records) -> bool:
        rereading = self._rereading
        if records.topic != rereading.topic or not records.timestamps:
            return False
        is_retained = rereading.retention.covers(min(records.timestamps))
        return is_retained and rereading.decoders.save_schemas()

    def read(self, offsets: Indices, positions: Indices) -> list[Content | None]:
        contents = np.full(len(offsets), None)
        spans = np.searchsorted([since for since, _ in self._decodings], positions, "right") - 1
        for span in np.unique(spans).tolist():
            chosen = spans == span
            _, decoding = self._decodings[span]
            contents[chosen] = np.fromiter(self._read(offsets[chosen].tolist(), decoding), object)
        return list(contents)

    def _read(self, offsets: list[int], decoding: Decoding) -> list[Content | None]:
        rereading = self._rereading
        with excused():  # The fetcher has a deadline of its own.
            values = rereading.fetcher.values(self._partition, offsets)
        records = Records(values, offsets, self._partition, topic=rereading.topic)
        return rereading.decoders.decoder(decoding).decode_again(records)
