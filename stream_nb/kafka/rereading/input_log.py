"""The input topics, as the place from which label stores get their messages back."""

import numpy as np

from stream_nb.jit.types import Indices
from stream_nb.kafka.clients import Place
from stream_nb.kafka.rereading.decoding import Decoders
from stream_nb.kafka.rereading.fetching import Fetcher
from stream_nb.kafka.rereading.retention import Retention
from stream_nb.kafka.topology.app import Topology
from stream_nb.kafka.topology.checkpoint import Decoding, PartitionCheckpoint
from stream_nb.labels import LabelStore
from stream_nb.messages import Content, Records
from stream_nb.settings import StateSettings
from stream_nb.watchdog import excused


class Rereading:
    """What the partitions of a worker share, to read the inputs again. Close it after use."""

    def __init__(
        self, topology: Topology, decoders: Decoders, settings: StateSettings, timeout: float
    ) -> None:
        """`timeout` is the number of seconds for which the cluster may send nothing."""
        inputs = topology.inputs
        self.decoders = decoders
        self.retentions = {name: Retention(topology.app.admin, name, settings) for name in inputs}
        self.fetchers = {name: Fetcher(topology, name, timeout) for name in inputs}
        self._places = topology.places

    def log_of(
        self, number: int, checkpoint: PartitionCheckpoint, store: LabelStore
    ) -> "PartitionLog":
        """The `InputLog` for the label store of one of the app's partitions."""
        return PartitionLog(self, self._places[number], checkpoint, store)

    def refresh(self) -> None:
        """Ask the cluster how long it keeps each input, if that is due."""
        for retention in self.retentions.values():
            retention.refresh()

    def close(self) -> None:
        """Close the consumers that were needed."""
        for fetcher in self.fetchers.values():
            fetcher.close()


class PartitionLog:
    """One partition of an input, as the `InputLog` of its label store.

    It notes in the partition's checkpoint how the messages from now on are decoded.
    """

    def __init__(
        self, rereading: Rereading, place: Place, checkpoint: PartitionCheckpoint, store: LabelStore
    ) -> None:
        self._rereading = rereading
        self._topic, self._partition = place
        decodings = checkpoint.decodings.copy()
        if not decodings or decodings[-1][1] != rereading.decoders.present:
            decodings.append((store.end, rereading.decoders.present))
        while len(decodings) > 1 and decodings[1][0] <= store.start:
            del decodings[0]
        self._decodings = checkpoint.decodings = decodings

    def will_hold(self, records: Records) -> bool:
        rereading = self._rereading
        if records.topic != self._topic or not records.timestamps:
            return False
        is_retained = rereading.retentions[self._topic].covers(min(records.timestamps))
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
            values = rereading.fetchers[self._topic].values(self._partition, offsets)
        records = Records(values, offsets, self._partition, topic=self._topic)
        return rereading.decoders.decoder(decoding).decode_again(records)
